import type { RevocationLine } from '../report.ts';
import { type Child, day, h, legend, number, plural, svg } from './dom.ts';
import { sheetTable } from './table.ts';
import type { View } from './view.ts';

const WIDTH = 1080;
const HEIGHT = 120;
const DAY_MS = 86_400_000;
const MOST_BARS = 60;
const LEAST_DAYS = 14;
/** Up to this many in a bar, each revocation is a mark of its own. */
const MOST_MARKS = 6;
const MARK = 18;

const OUTCOMES = [
  ['Residual', 'high', 'Another way in remained'],
  ['GroupsUnchecked', 'medium', 'Groups unchecked'],
  ['Regranted', 'low', 'Granted again since'],
  ['Verified', 'good', 'Verified'],
] as const;

export function revocationTimeline(view: View): Child {
  const { revocations, scope, generatedAt } = view.report;
  const dayOf = (time: string): number => Math.floor(Date.parse(time) / DAY_MS);
  const days = revocations.map(({ removedAt }) => dayOf(removedAt));
  const today = Math.min(dayOf(scope.until ?? generatedAt), dayOf(generatedAt));
  const last = days.reduce((a, b) => Math.max(a, b), today);
  const first = days.reduce((a, b) => Math.min(a, b), scope.since ? dayOf(scope.since) : last - LEAST_DAYS + 1);
  const span = Math.ceil((last - first + 1) / MOST_BARS);
  const count = Math.ceil((last - first + 1) / span);
  const start = last + 1 - count * span;
  const bars = Map.groupBy(revocations, ({ removedAt }) => Math.floor((dayOf(removedAt) - start) / span));
  const tallest = Math.max(...[...bars.values()].map((bar) => bar.length));
  const step = WIDTH / count;
  const floor = (tallest > MOST_MARKS ? HEIGHT : Math.max(2, tallest) * MARK) + 8;
  const dateOf = (bar: number): string => day((start + bar * span) * DAY_MS);

  const shapes = [...bars].map(([bar, lines]) => {
    const x = (bar + 0.5) * step;
    if (tallest <= MOST_MARKS) return marks(lines, x, floor);
    const title = svg('title', {}, `${dateOf(bar)}: ${plural(lines.length, 'revocation')}`);
    return svg('g', {}, title, stacked(lines, x, step, floor, tallest));
  });
  const every = Math.ceil(count / 7);
  const ticks = Array.from({ length: Math.ceil(count / every) }, (_, tick) => {
    const bar = count - 1 - tick * every;
    const x = (bar + 0.5) * step;
    const label = svg('text', { x: Math.min(Math.max(x, 36), WIDTH - 36), y: floor + 22 }, dateOf(bar));
    return [svg('line', { x1: x, x2: x, y1: floor, y2: floor + 5 }), label];
  });
  const summary = `${plural(revocations.length, 'revocation')} from ${dateOf(0)} to ${day(last * DAY_MS)}`;
  const axis = svg('line', { x1: 0, x2: WIDTH, y1: floor, y2: floor });
  const frame = { class: 'timeline', viewBox: `0 0 ${WIDTH} ${floor + 28}`, role: 'img', 'aria-label': summary };
  const chart = svg('svg', frame, axis, ticks, shapes);
  const tallies = Map.groupBy(revocations, ({ outcome }) => outcome);
  const key = OUTCOMES.map(([outcome, tone, label]) => [
    tone,
    `${label}: ${number(tallies.get(outcome)?.length ?? 0)}`,
  ]);
  const scale = tallest > MOST_MARKS ? `, at most ${number(tallest)} in ${span > 1 ? `${span} days` : 'a day'}` : '';
  const caption = h('div', 'caption', h('h3', {}, `When access was removed${scale}`), legend(Object.fromEntries(key)));
  return [
    h('div', 'card figure wide', caption, h('div', 'scroll', chart)),
    sheetTable(view, 'revocations', revocations),
  ];
}

function marks(lines: readonly RevocationLine[], x: number, floor: number): Child {
  return lines.map(({ outcome, subject, role, namespace, removedAt }, index) => {
    const [, tone] = OUTCOMES.find(([name]) => name === outcome) ?? [];
    const text = `${day(removedAt)}: ${Object.values(subject).join()} lost ${role} in ${namespace}. ${outcome}.`;
    const title = svg('title', {}, text);
    return svg('circle', { class: tone, cx: x, cy: floor - (index + 0.6) * MARK, r: MARK * 0.38 }, title);
  });
}

function stacked(lines: readonly RevocationLine[], x: number, step: number, floor: number, tallest: number): Child {
  const width = Math.min(step * 0.7, 26);
  let top = floor - 1;
  return OUTCOMES.map(([name, tone]) => {
    const amount = lines.filter(({ outcome }) => outcome === name).length;
    // A minimum height keeps a single Residual visible among a thousand others.
    const height = amount && Math.max(3, (amount / tallest) * (HEIGHT - 6));
    top -= height;
    return amount > 0 && svg('rect', { class: tone, x: x - width / 2, y: top, width, height: height - 1, rx: 1.5 });
  });
}
