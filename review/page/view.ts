import type { Section } from '../concerns.ts';
import type { Report } from '../report.ts';
import { type Item, rowsOf } from '../sheets.ts';
import { append, type Child, h, number } from './dom.ts';

/** What each part of the page is drawn from. */
export interface View {
  /** The report, narrowed to what the search matches. */
  readonly report: Report;
  readonly searching: boolean;
  /** On paper nothing can be opened, so everything is laid out. */
  readonly printing: boolean;
  search(text: string): void;
}

/** Keeps the printout of a large fleet to a size that a browser can lay out. */
const PRINTED = 200;
const GROWTH = 4;

/** Draws the first few items into `parent`, and returns a button that draws more on demand. */
export function paged<T>(
  view: View,
  parent: HTMLElement,
  items: readonly T[],
  first: number,
  draw: (item: T) => Child,
): Child {
  const button = h('button', { class: 'more', type: 'button' });
  let shown = 0;
  const showUpTo = (end: number): void => {
    append(parent, items.slice(shown, end).map(draw));
    shown = Math.min(end, items.length);
    const left = number(items.length - shown);
    button.textContent = view.printing
      ? `${left} more are not printed. Review one team, or use -o csv.`
      : `Show more (${left} left)`;
  };
  showUpTo(view.printing ? PRINTED : first);
  button.addEventListener('click', () => {
    const next = parent.children.length;
    showUpTo(shown + Math.min(shown * GROWTH, 500));
    const added = parent.children[next];
    if (shown < items.length || !(added instanceof HTMLElement)) return;
    // Move the focus before the button is removed, or keyboard users would lose their place.
    added.tabIndex = -1;
    added.focus({ preventScroll: true });
    button.remove();
  });
  return shown < items.length && button;
}

/** A link that searches for `text` when clicked. */
export function searchLink(view: View, text: string, ...children: Child[]): HTMLElement {
  const button = h('button', { class: 'link', type: 'button', title: `Search for ${text}` }, children);
  button.addEventListener('click', () => view.search(text));
  return button;
}

/** Returns a function that narrows a report to the items with every word of a query. `team:NAME` matches one team. */
export function searcher(report: Report, sections: readonly Section[]): (query: string) => Report {
  const texts = new WeakMap<object, string>();
  const textOf = (section: Section, item: Item<Section>): string => {
    const text =
      texts.get(item) ??
      [rowsOf(section, [item]).flat().join(' '), ...teamsOf(item).map((team) => `team:${team}`), '']
        .join('\n')
        .toLowerCase();
    texts.set(item, text);
    return text;
  };
  return (query) => {
    const words = query.toLowerCase().match(/\S+/g) ?? [];
    if (words.length === 0) return report;
    const matches = (text: string): boolean =>
      words.every((word) =>
        word.startsWith('team:') ? text.includes(`\n${word}\n`) || text.includes('\nteam:*\n') : text.includes(word),
      );
    const narrowed = sections.map((section) => {
      const items: readonly Item<Section>[] = report[section];
      return [section, items.filter((item) => matches(textOf(section, item)))];
    });
    return { ...report, ...Object.fromEntries(narrowed) };
  };
}

/** What is cluster-wide concerns every team. */
function teamsOf(item: Item<Section>): (string | undefined)[] {
  if ('from' in item) return [item.from.team, item.to.team];
  if ('team' in item) return [item.team];
  if ('request' in item && typeof item.request === 'object') return [item.request.team];
  return 'namespace' in item ? [item.namespace] : ['*'];
}
