import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { table } from '../output/table.ts';
import { commands } from './commands.ts';
import { audit, containment } from './containment.ts';
import { fairness } from './fairness.ts';
import { fleet, fleets } from './fleet.ts';
import { ledger } from './ledger.ts';
import { type Figures, median } from './measure.ts';
import { policies } from './policies.ts';
import { throughput } from './throughput.ts';

const SECTIONS: Record<string, () => Promise<Figures>> = {
  throughput,
  fairness,
  commands,
  fleets,
  ledger,
  containment,
  audit,
  policies,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { repeat: { type: 'string', default: '3' }, fleet: { type: 'string' } },
});
const sections = values.fleet
  ? { [`a fleet of ${values.fleet}`]: () => fleet(Number(values.fleet)) }
  : Object.fromEntries(
      (positionals.length > 0 ? positionals : Object.keys(SECTIONS)).map((name) => [name, SECTIONS[name]]),
    );
const format = (value: number): string => value.toLocaleString('en', { maximumSignificantDigits: 3 });

console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}`,
);
for (const [name, section] of Object.entries(sections)) {
  if (!section) throw new Error(`There is no section ${name}. Choose from: ${Object.keys(SECTIONS).join(', ')}.`);
  const runs: Figures[] = [];
  while (runs.length < Number(values.repeat)) {
    console.error(`${name}: run ${runs.length + 1} of ${values.repeat}`);
    runs.push(await section());
  }
  const rows = Object.keys(runs[0] ?? {}).map((figure) => {
    const measured = runs.map((run) => run[figure] ?? Number.NaN);
    return [figure, format(median(measured)), measured.map(format).join('  ')];
  });
  console.log(`\n${table([name.toUpperCase(), 'MEDIAN', 'RUNS'], rows)}\n`);
}
