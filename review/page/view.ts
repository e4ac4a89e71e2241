import type { Report } from '../report.ts';
import { append, type Child, h, number } from './dom.ts';

/** What each part of the page is drawn from. */
export interface View {
  /** The report, narrowed to what the search matches. */
  readonly report: Report;
  readonly searching: boolean;
  /** On paper nothing can be opened, so everything is laid out. */
  readonly printing: boolean;
  /** On a phone the pictures are hidden, and their tables take their place. */
  readonly narrow: boolean;
  search(text: string): void;
}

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
    button.textContent = `Show more (${number(items.length - shown)} left)`;
  };
  showUpTo(view.printing ? items.length : first);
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
