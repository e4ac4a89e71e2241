import { printable } from '../../output/text.ts';

export type Child = Node | string | number | false | undefined | readonly Child[];

type Attributes = Readonly<Record<string, string | number | boolean | undefined>>;

/** The only way in which the report reaches the page. A string becomes a text node, never markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(
    document.createElement(tag),
    typeof attributes === 'string' ? { class: attributes } : attributes,
    children,
  );
}

export function svg(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]): SVGElement {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function fill<T extends Element>(element: T, attributes: Attributes, children: readonly Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false && value !== '') element.setAttribute(name, printable(String(value)));
  }
  append(element, children);
  return element;
}

export function append(parent: ParentNode, child: Child): void {
  if (child === undefined || child === false) return;
  if (child instanceof Node) parent.append(child);
  else if (typeof child === 'object') for (const each of child) append(parent, each);
  else parent.append(printable(String(child)));
}

export function legend(entries: Readonly<Record<string, string>>): HTMLElement {
  const items = Object.entries(entries).map(([style, meaning]) => h('li', {}, h('span', `swatch ${style}`), meaning));
  return h('ul', 'legend', items);
}

export function number(amount: number): string {
  return amount.toLocaleString('en');
}

export function plural(amount: number, singular: string, many = `${singular}s`): string {
  return `${number(amount)} ${amount === 1 ? singular : many}`;
}

const DAY = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeZone: 'UTC' });

export function day(time: string | number): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : DAY.format(date);
}
