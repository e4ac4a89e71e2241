import { type Child, h, legend, plural, svg } from './dom.ts';
import { type Band, type Box, FEW_PATHS, layOut } from './network-layout.ts';
import { foldedTable } from './table.ts';
import type { View } from './view.ts';

const WIDTH = 1080;
const BOX = 250;
const RIGHT = WIDTH - BOX;
/** The straight run before a receiver, on which a band's ports are written. */
const RUN = 130;
const LONGEST_LABEL = 32;

export function networkPicture(view: View): Child {
  const paths = view.report.network;
  // In a large fleet, the paths within each team would hide those between them.
  const crossing = paths.filter(({ from, to }) => from.team !== to.team);
  const shown = paths.length > FEW_PATHS && crossing.length > 0 ? crossing : paths;
  const { senders, receivers, bands, height, folded } = layOut(shown);
  const heaviest = Math.max(...bands.map((band) => band.paths.length));
  const drawn = new Map(bands.map((band) => [band, bandShape(band, folded ? heaviest : undefined)]));
  const picture = svg('svg', {
    class: 'network',
    viewBox: `-2 0 ${WIDTH + 4} ${height}`,
    role: 'group',
    'aria-label': 'Network paths',
  });
  const light = (box?: Box): void => {
    picture.classList.toggle('focused', box !== undefined);
    for (const [band, shape] of drawn) shape.classList.toggle('lit', band.from === box || band.to === box);
  };
  const boxes = [
    ...senders.map((box) => boxShape(view, box, 0, light)),
    ...receivers.map((box) => boxShape(view, box, RIGHT, light)),
  ];
  picture.append(...drawn.values(), ...boxes);

  const key = legend({
    inside: "Berth's",
    outside: 'Outside Berth',
    path: 'Open',
    'path shut': 'Allowed by one end only',
  });
  const title = folded
    ? 'Who may connect to whom. Choose a box to see its paths'
    : 'Who may connect to whom, and on which ports';
  const leftOut =
    shown !== paths && h('p', 'aside', `Not drawn: ${plural(paths.length - shown.length, 'path')} within a team.`);
  const sides = h('div', 'sides', h('span', {}, 'From'), h('span', {}, 'To'));
  return [
    h(
      'div',
      'card figure wide',
      h('div', 'caption', h('h3', {}, title), key),
      h('div', 'scroll', sides, picture, leftOut),
    ),
    foldedTable(view, 'Every path', 'network', paths, view.narrow),
  ];
}

function bandShape({ start, end, open, paths, from, to }: Band, heaviest?: number): SVGElement {
  const bend = heaviest ? RIGHT - 20 : RIGHT - RUN;
  const middle = (BOX + bend) / 2;
  const ports = [...new Set(paths.flatMap((path) => path.ports))].join(', ');
  const summary = `${from.label} to ${to.label}: ${plural(paths.length, open ? 'open path' : 'one-sided path')}, ports ${ports}${open ? '' : `, closed at ${[...new Set(paths.map(({ closedAt }) => closedAt))].join(', ')}`}`;
  return svg(
    'g',
    { class: open ? 'band' : 'band shut' },
    svg('title', {}, summary),
    svg('path', {
      d: `M${BOX},${start} C${middle},${start} ${middle},${end} ${bend},${end} H${RIGHT - (heaviest ? 0 : 6)}`,
      'stroke-width': heaviest ? 1 + 4 * Math.sqrt((paths.length - 1) / heaviest) : 1.5,
    }),
    !heaviest && [
      svg('polygon', { points: `${RIGHT - 8},${end - 4} ${RIGHT - 1},${end} ${RIGHT - 8},${end + 4}` }),
      svg('text', { x: RIGHT - 18, y: end + 4 }, shortened(ports === 'all' ? 'all ports' : ports, 16)),
    ],
  );
}

function boxShape(view: View, box: Box, x: number, light: (box?: Box) => void): SVGElement {
  const { label, inside, query, y, height, bands } = box;
  const amount = bands.reduce((sum, { paths }) => sum + paths.length, 0);
  const shape = svg(
    'g',
    { class: inside ? 'box inside' : 'box outside', tabindex: 0, role: query ? 'button' : 'img' },
    svg('title', {}, `${label}: ${plural(amount, 'path')} ${x === 0 ? 'out' : 'in'}`),
    svg('rect', { x, y, width: BOX, height, rx: 7 }),
    svg('text', { x: x + 12, y: y + height / 2 + 4.5 }, shortened(label, LONGEST_LABEL - (amount > 1 ? 5 : 0))),
    amount > 1 && svg('text', { class: 'amount', x: x + BOX - 12, y: y + height / 2 + 4.5 }, amount),
  );
  for (const event of ['pointerenter', 'focus']) shape.addEventListener(event, () => light(box));
  for (const event of ['pointerleave', 'blur']) shape.addEventListener(event, () => light());
  if (query === undefined) return shape;
  shape.addEventListener('click', () => view.search(query));
  shape.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' && event.key !== ' ') return;
    event.preventDefault();
    view.search(query);
  });
  return shape;
}

function shortened(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}
