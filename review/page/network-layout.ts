import type { NetworkEnd, NetworkPath } from '../report.ts';
import { plural } from './dom.ts';

/** One box of the picture: a namespace, something outside, or many of them folded together. */
export interface Box {
  readonly label: string;
  readonly inside: boolean;
  /** What to search for to see it alone. */
  readonly query?: string;
  readonly bands: Band[];
  y: number;
  height: number;
}

/** The paths between two boxes. `start` and `end` are where it leaves the one and meets the other. */
export interface Band {
  readonly from: Box;
  readonly to: Box;
  readonly open: boolean;
  readonly paths: readonly NetworkPath[];
  start: number;
  end: number;
}

export interface Layout {
  readonly senders: readonly Box[];
  readonly receivers: readonly Box[];
  readonly bands: readonly Band[];
  readonly height: number;
  /** Whether any box represents more than one end. */
  readonly folded: boolean;
}

/** With at most this many paths, the picture has room for more boxes. */
export const FEW_PATHS = 80;
const MOST_BOXES = { few: 28, many: 14 };
/** When there are too many boxes, this many of the busiest stay separate and the others are merged. */
const BUSIEST = 8;
const LEAST_HEIGHT = 30;
const GAP = 8;
const LABELLED_SLOT = 20;
const PLAIN_SLOT = 5;

/** Senders on the left, receivers on the right. However many paths there are, the boxes stay few enough to read. */
export function layOut(paths: readonly NetworkPath[]): Layout {
  const left = boxesOf(paths.map(({ from }) => from));
  const right = boxesOf(paths.map(({ to }) => to));
  const pairs = Map.groupBy(paths, ({ from, to, open }) => `${left(from).label}\n${right(to).label}\n${open}`);
  const bands = [...pairs.values()].flatMap((same) =>
    same
      .slice(0, 1)
      .map(({ from, to, open }): Band => ({ from: left(from), to: right(to), open, paths: same, start: 0, end: 0 })),
  );
  for (const band of bands) for (const box of [band.from, band.to]) box.bands.push(band);
  const senders = [...new Set(bands.map(({ from }) => from))];
  const receivers = [...new Set(bands.map(({ to }) => to))];
  const folded = bands.some((band) => band.paths.length > 1);
  const slot = folded ? PLAIN_SLOT : LABELLED_SLOT;

  // Each box moves to the middle of its partners, which untangles most crossings.
  stack(senders, slot);
  for (let round = 0; round < 3; round++) {
    sortByPartners(receivers, ({ from }) => from.y);
    stack(receivers, slot);
    sortByPartners(senders, ({ to }) => to.y);
    stack(senders, slot);
  }
  const height = Math.max(stack(senders, slot), stack(receivers, slot));
  for (const column of [senders, receivers]) stack(column, slot, height);
  for (const box of senders) attach(box, 'start', ({ to }) => to.y);
  for (const box of receivers) attach(box, 'end', ({ from }) => from.y);
  return { senders, receivers, bands, height, folded };
}

/** Too many ends are folded into their teams, and too many teams into the busiest and the rest. */
function boxesOf(ends: readonly NetworkEnd[]): (end: NetworkEnd) => Box {
  const most = ends.length > FEW_PATHS ? MOST_BOXES.many : MOST_BOXES.few;
  const byTeam = new Set(ends.map(({ name }) => name)).size > most;
  const teams = [...Map.groupBy(ends, ({ team }) => team)].filter(([team]) => team !== undefined);
  // Folding the one team that most paths belong to would leave nothing to see.
  const several = teams.every(([, own]) => own.length * 2 < ends.length);
  const queryOf = ({ name, team }: NetworkEnd): string => (byTeam && several && team ? `team:${team}` : name);
  const groups = [...Map.groupBy(ends, queryOf)].sort(([, a], [, b]) => b.length - a.length);
  const kept = groups.length > most ? groups.slice(0, BUSIEST) : groups;
  const box = (label: string, inside: boolean, query?: string): Box => ({
    label,
    inside,
    query,
    bands: [],
    y: 0,
    height: 0,
  });
  const boxes = new Map(
    kept.map(([query, [end]]) => [query, box(query.replace(/^team:/, 'Team '), end?.team !== undefined, query)]),
  );
  const rest = box(plural(groups.length - kept.length, 'other'), true);
  return (end) => boxes.get(queryOf(end)) ?? rest;
}

function sortByPartners(boxes: Box[], partnerY: (band: Band) => number): void {
  const middle = ({ bands, query }: Box): number =>
    query === undefined ? Number.MAX_VALUE : bands.reduce((sum, band) => sum + partnerY(band), 0) / bands.length;
  boxes.sort((a, b) => middle(a) - middle(b));
}

/** Places boxes one below another, spread over `room` if that is more than they need, and gives their height. */
function stack(boxes: readonly Box[], slot: number, room = 0): number {
  for (const box of boxes) box.height = Math.max(LEAST_HEIGHT, box.bands.length * slot + 10);
  const needed = boxes.reduce((sum, { height }) => sum + height + GAP, 0);
  const gap = GAP + Math.max(0, room - needed) / boxes.length;
  let y = gap / 2;
  for (const box of boxes) {
    box.y = y;
    y += box.height + gap;
  }
  return needed;
}

function attach({ bands, y, height }: Box, side: 'start' | 'end', partnerY: (band: Band) => number): void {
  bands.sort((a, b) => partnerY(a) - partnerY(b));
  for (const [index, band] of bands.entries()) band[side] = y + 5 + ((index + 0.5) * (height - 10)) / bands.length;
}
