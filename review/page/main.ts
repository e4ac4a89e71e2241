import type { Section } from '../concerns.ts';
import type { PageData, Report } from '../report.ts';
import { SHEETS, sectionsOf } from '../sheets.ts';
import { append, type Child, h, plural } from './dom.ts';
import { accessMatrix } from './matrix.ts';
import { networkPicture } from './network.ts';
import { fieldOwnership } from './ownership.ts';
import { attentionList, fleetMap, masthead } from './summary.ts';
import { sheetTable } from './table.ts';
import { revocationTimeline } from './timeline.ts';
import { searcher, type View } from './view.ts';

const TYPING_PAUSE_MS = 120;

/** The sections that are more than a table. */
const PICTURES: Partial<Record<Section, (view: View) => Child>> = {
  attention: (view) => [attentionList(view), fleetMap(view)],
  access: accessMatrix,
  network: networkPicture,
  revocations: revocationTimeline,
  fields: fieldOwnership,
};

function readReport(): Report {
  const { patterns, fields, ...rest }: PageData = JSON.parse(document.getElementById('report')?.textContent ?? '');
  return {
    ...rest,
    fields: fields.map(({ pattern, ...object }) => ({ ...object, managers: patterns[pattern] ?? [] })),
  };
}

function sectionOf(view: View, section: Section): HTMLElement {
  const { title, empty } = SHEETS[section];
  const items = view.report[section];
  const content = (): Child => PICTURES[section]?.(view) ?? sheetTable(view, section, items);
  const nothing = h('p', 'empty', view.searching ? 'Nothing matches.' : empty);
  const attributes = { id: section, class: items.length === 0 && 'vacant', 'aria-label': title };
  return h('section', attributes, h('h2', {}, title), items.length > 0 ? content() : nothing);
}

function limits({ notes }: Report): HTMLElement {
  const items = notes.map((note) => h('li', {}, note));
  return h('aside', 'limits', h('h3', {}, 'The limits of this review'), h('ul', {}, items));
}

function start(whole: Report): void {
  const sections = sectionsOf(whole.scope);
  const narrow = searcher(whole, sections);
  const input = h('input', {
    type: 'search',
    placeholder: 'Search (press /)',
    'aria-label': 'Search',
    spellcheck: 'false',
  });
  const status = h('p', { class: 'status', role: 'status' });
  const main = h('main');

  const draw = (printing = false): void => {
    const query = input.value.trim();
    const report = narrow(query);
    const view = { report, searching: query !== '', printing, search };
    main.replaceChildren(...sections.map((section) => sectionOf(view, section)));
    const matches = sections.reduce((sum, section) => sum + report[section].length, 0);
    status.replaceChildren();
    append(status, query !== '' && `Showing only the ${plural(matches, 'match', 'matches')} for “${query}”.`);
  };
  function search(text: string): void {
    const place = document.activeElement?.closest('section')?.id ?? '';
    input.value = text;
    draw();
    input.focus({ preventScroll: true });
    document.getElementById(place)?.scrollIntoView();
  }

  let typing: ReturnType<typeof setTimeout> | undefined;
  input.addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(draw, TYPING_PAUSE_MS);
  });
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape' && input.value !== '') search('');
    if (event.key !== '/' || event.target === input) return;
    event.preventDefault();
    input.focus();
  });
  addEventListener('beforeprint', () => draw(true));
  addEventListener('afterprint', () => draw());

  const links = sections.map((section) => h('a', { href: `#${section}` }, section));
  const bar = h('div', 'bar', h('div', {}, h('nav', { 'aria-label': 'Sections' }, links), input), status);
  draw();
  const blanks = ['Reviewed by', 'Date', 'Signature'].map((label) => h('span', {}, label));
  // An empty review of one person means little without its limits, so there they come first.
  const personal = sections.includes('secrets');
  const footer = h('footer', {}, !personal && limits(whole), h('div', 'signature', blanks));
  append(document.body, [masthead(whole), bar, personal && h('div', 'preface', limits(whole)), main, footer]);
}

start(readReport());
