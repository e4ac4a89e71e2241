import { createLogUpdate } from 'log-update';
import type { Row, Screen, View } from '../../local/dev/rows.ts';
import { isError } from '../../manifests/diagnostic.ts';
import { type Paint, paintFor, type Style } from '../../output/colour.ts';
import { table } from '../../output/table.ts';
import { printable, printableLines } from '../../output/text.ts';
import { diagnosticText } from './check.ts';

const STYLES: Record<Row['state'], Style> = {
  Ready: 'green',
  Waiting: 'yellow',
  Stalled: 'red',
  Expired: 'dim',
  'Not applied': 'red',
};

/** On a terminal, a table that redraws itself. In a pipe or a CI log, one line for each change. */
export function createScreen(stream: NodeJS.WriteStream = process.stdout): Screen {
  const paint = paintFor(stream);
  const write = (text: string) => stream.write(`${text}\n`);
  const whole = (view: View) => [...faults(view, paint), tableOf(view.rows, paint), tally(view.rows)].join('\n\n');
  if (!stream.isTTY) return scrolling(write, paint, whole);

  const redraw = createLogUpdate(stream, { showCursor: true });
  let latest: View | undefined;
  const say = (text: string) => {
    redraw.clear();
    write(text);
  };
  const show = (view: View) => {
    latest = view;
    redraw(`\n${fitted(view, paint, stream)}`);
  };
  stream.on('resize', () => latest && show(latest));
  return {
    say,
    show,
    progress: (text) => redraw(paint('dim', `${printable(text)}…`)),
    finish(view) {
      latest = undefined;
      if (view) say(`\n${whole(view)}`);
      else redraw.clear();
    },
  };
}

function scrolling(write: (text: string) => void, paint: Paint, whole: (view: View) => string): Screen {
  let shown = new Set<string>();
  let present = new Set<string>();
  return {
    say: write,
    progress: write,
    show(view) {
      const names = view.rows.map(({ kind, name }) => printable(`${kind} ${name}`));
      const states = view.rows.map(({ state, detail }, at) => `${names[at]}: ${state}. ${printable(detail)}`.trim());
      const lines = new Set([...faults(view, paint), ...states]);
      for (const line of lines) if (!shown.has(line)) write(line);
      const remaining = new Set(names.filter((_, at) => view.rows[at]?.inCluster));
      for (const name of present) if (!remaining.has(name)) write(`${name}: Gone.`);
      [shown, present] = [lines, remaining];
    },
    finish: (view) => view && write(`\n${whole(view)}`),
  };
}

function faults({ diagnostics, platformError }: View, paint: Paint): string[] {
  const broken = paint('red', 'The platform does not load, so the last one that did keeps running.');
  return [
    ...(platformError === undefined ? [] : [`${broken}\n${printableLines(platformError)}`]),
    ...diagnostics.map((diagnostic) => diagnosticText(diagnostic, paint).trimEnd()),
    ...(diagnostics.some(isError) ? ['Nothing is pruned while a file has an error.'] : []),
  ];
}

function tableOf(rows: readonly Row[], paint: Paint, width?: number): string {
  const cells = rows.map(({ kind, name, state, detail }) => [
    kind,
    name,
    { text: state, style: STYLES[state] },
    detail,
  ]);
  return table(['KIND', 'NAME', 'STATE', 'DETAIL'], cells, { paint, width });
}

function tally(rows: readonly Row[]): string {
  return `${rows.filter(({ state }) => state === 'Ready').length} of ${rows.length} Ready.`;
}

const IN_FULL = 3;
const LINES_KEPT_FREE = 9;

/** What scrolls off a terminal cannot be redrawn, so rows are dropped to fit, the Ready ones first. */
function fitted(view: View, paint: Paint, { rows: height, columns }: NodeJS.WriteStream): string {
  const width = columns || 80;
  const stuck = view.rows.filter(({ state }) => state === 'Stalled' || state === 'Not applied');
  // The table truncates messages and the remedy is at their end, so these are repeated in full.
  const explained = stuck.map(
    ({ kind, name, detail }) => `${paint('bold', printable(`${kind} ${name}`))}: ${printable(detail)}`,
  );
  const notes = [...faults(view, paint), ...explained].slice(0, IN_FULL);
  const used = notes
    .flatMap((note) => `${note}\n`.split('\n'))
    .reduce((sum, line) => sum + Math.ceil((line.length || 1) / width), 0);
  const room = Math.max(1, (height || 24) - used - LINES_KEPT_FREE);
  const urgent = view.rows.toSorted((a, b) => Number(a.state === 'Ready') - Number(b.state === 'Ready'));
  const rows = view.rows.length > room ? urgent.slice(0, room) : view.rows;
  const hidden = rows.length < view.rows.length ? ` ${view.rows.length - rows.length} not shown.` : '';
  const footer = paint('dim', `${tally(view.rows)}${hidden} Ctrl-C stops.`);
  return [tableOf(rows, paint, width), ...notes, footer].join('\n\n');
}
