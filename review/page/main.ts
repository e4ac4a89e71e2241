import { partOf } from '../clusters.ts';
import type { Section } from '../concerns.ts';
import type { PageData, Report } from '../report.ts';
import { SHEETS, sectionsOf } from '../sheets.ts';
import { append, type Child, h, plural } from './dom.ts';
import { accessMatrix } from './matrix.ts';
import { networkPicture } from './network.ts';
import { fieldOwnership } from './ownership.ts';
import { searcher } from './search.ts';
import { attentionList, factsOf, fleetMap, masthead, verdictOf } from './summary.ts';
import { sheetTable } from './table.ts';
import { revocationTimeline } from './timeline.ts';
import type { View } from './view.ts';

const TYPING_PAUSE_MS = 120;

/** The sections that are more than a table. */
const PICTURES: Partial<Record<Section, (view: View) => Child>> = {
  attention: (view) => [attentionList(view), byCluster(view, 'namespaces', fleetMap)],
  access: (view) => byCluster(view, 'access', accessMatrix),
  network: (view) => byCluster(view, 'network', networkPicture),
  revocations: revocationTimeline,
  fields: fieldOwnership,
};

/** Clusters can have namespaces of one name, so each gets a picture of its own. */
function byCluster(view: View, list: 'namespaces' | Section, draw: (view: View) => Child): Child {
  if (!view.report.clusters) return draw(view);
  return view.report.clusters.map(({ name }) => {
    const report = partOf(view.report, name);
    const picture = report[list].length > 0 && draw({ ...view, report });
    return picture && [h('h3', 'cluster', `Cluster ${name}`), picture];
  });
}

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
  const attributes = { id: section, tabindex: -1, class: items.length === 0 && 'vacant', 'aria-label': title };
  return h('section', attributes, h('h2', {}, title), items.length > 0 ? content() : nothing);
}

function limits({ notes }: Report): HTMLElement {
  const items = notes.map((note) => h('li', {}, note));
  return h('aside', 'limits', h('h3', {}, 'The limits of this review'), h('ul', {}, items));
}

/** The page as it stood under one query, so that going back finds it open, scrolled and focused as it was left. */
interface Visit {
  readonly nodes: readonly Node[];
  scrollY: number;
  focused?: Element | null;
}

function start(whole: Report): void {
  const sections = sectionsOf(whole.scope);
  const narrowed = searcher(whole, sections);
  const input = h('input', {
    type: 'search',
    placeholder: 'Search (press /)',
    'aria-label': 'Search',
    spellcheck: 'false',
  });
  const status = h('p', { class: 'status', role: 'status' });
  const main = h('main');
  const phone = matchMedia('(width < 720px)');
  const visits = new Map<string, Visit>();
  let current = '';

  const drawn = (query: string, printing = false): Node[] => {
    const view = {
      report: narrowed(query),
      searching: query !== '',
      printing,
      narrow: phone.matches && !printing,
      search,
    };
    return sections.map((section) => sectionOf(view, section));
  };
  function show(query: string): Visit {
    const visit = visits.get(query) ?? { nodes: drawn(query), scrollY };
    visits.set(query, visit);
    current = query;
    if (input.value.trim() !== query) input.value = query;
    main.replaceChildren(...visit.nodes);
    const report = narrowed(query);
    const matches = sections.reduce((sum, section) => sum + report[section].length, 0);
    status.replaceChildren();
    append(status, query !== '' && `Showing only the ${plural(matches, 'match', 'matches')} for “${query}”.`);
    return visit;
  }
  function leave(): void {
    const visit = visits.get(current);
    if (!visit) return;
    // Moving to the search box is not where the reader was.
    const { activeElement } = document;
    Object.assign(visit, { scrollY }, main.contains(activeElement) && { focused: activeElement });
  }
  function returnTo(query: string): void {
    leave();
    const { scrollY, focused } = show(query);
    if (focused instanceof HTMLElement || focused instanceof SVGElement) focused.focus({ preventScroll: true });
    scrollTo(0, scrollY);
  }
  /** Follows a link in the page, and stays in its section. */
  function search(query: string): void {
    const place = document.activeElement?.closest('section')?.id ?? '';
    leave();
    history.pushState({ query }, '');
    show(query);
    document.getElementById(place)?.focus({ preventScroll: true });
    document.getElementById(place)?.scrollIntoView();
  }

  let typing: ReturnType<typeof setTimeout> | undefined;
  function typed(): void {
    const query = input.value.trim();
    if (query === current) return;
    leave();
    // One entry in the history stands for a whole search, however it was typed.
    const left = current;
    if (left === '' || !history.state?.typed) history.pushState({ query, typed: true }, '');
    else history.replaceState({ query, typed: true }, '');
    if (left !== '') visits.delete(left);
    show(query);
  }
  input.addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(typed, TYPING_PAUSE_MS);
  });
  history.scrollRestoration = 'manual';
  // A link to a section has no state, and keeps the search.
  addEventListener('popstate', ({ state }) =>
    state ? returnTo(state.query) : history.replaceState({ query: current }, ''),
  );
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape' && input.value !== '') {
      event.preventDefault();
      history.pushState({ query: '' }, '');
      returnTo('');
    }
    if (event.key !== '/' || event.target === input) return;
    event.preventDefault();
    leave();
    input.focus({ preventScroll: true });
  });
  addEventListener('beforeprint', () => {
    leave();
    main.replaceChildren(...drawn(current, true));
  });
  addEventListener('afterprint', () => {
    const { scrollY } = show(current);
    scrollTo(0, scrollY);
  });
  phone.addEventListener('change', () => {
    if (matchMedia('print').matches) return;
    visits.clear();
    show(current);
  });

  const links = sections.map((section) => h('a', { href: `#${section}` }, section));
  const bar = h('div', 'bar', h('div', {}, h('nav', { 'aria-label': 'Sections' }, links), input), status);
  history.replaceState({ query: '' }, '');
  show('');
  // An empty review of one person means little without its limits, so there they come first.
  const personal = sections.includes('secrets');
  const footer = h('footer', {}, !personal && limits(whole), signature(whole));
  append(document.body, [masthead(whole), bar, personal && h('div', 'preface', limits(whole)), main, footer]);
}

/** It says what is being signed, in case it lands on a sheet of its own. */
function signature(report: Report): HTMLElement {
  const what = h('p', {}, `Berth access review of ${factsOf(report).join(', ')}. ${verdictOf(report)}.`);
  return h(
    'div',
    'signature',
    what,
    ['Reviewed by', 'Date', 'Signature'].map((label) => h('span', {}, label)),
  );
}

start(readReport());
