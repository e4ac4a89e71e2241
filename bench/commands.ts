import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { helm } from '../local/catalog.ts';
import { findPrograms } from '../local/programs.ts';
import { execute, type Figures, medianTime } from './measure.ts';
import { BERTH } from './replica.ts';
import { renderAll, requestsOf, writeChart, writeRepository } from './workload.ts';

/** The commands that need no cluster, as whole processes. */
export async function commands(): Promise<Figures> {
  const folder = mkdtempSync(join(tmpdir(), 'berth-bench-'));
  try {
    const time = (repeats: number, program: string, ...args: string[]): Promise<number> =>
      medianTime(repeats, () => execute(program, args, folder));
    const berth = (repeats: number, ...args: string[]): Promise<number> =>
      time(repeats, process.execPath, BERTH, ...args);
    const [thousand, tenThousand] = [
      writeRepository(folder, requestsOf(1000)),
      writeRepository(folder, requestsOf(10_000)),
    ];
    const oneFile = join(thousand, 'team0', 'env0.yaml');
    const chart = writeChart(folder, renderAll(requestsOf(1000)));

    const node = await time(11, process.execPath, '-e', '0');
    const help = await berth(11, '--help');
    const checkOne = await berth(7, 'check', oneFile);
    const template = await time(3, (await findPrograms(helm())).helm, 'template', chart);
    const check = await berth(3, 'check', thousand);
    const checkLarge = await berth(1, 'check', tenThousand);
    return {
      'node -e 0, ms': node,
      'berth --help, ms': help,
      '--help ÷ node (target 3 or less)': help / node,
      'check, one file, ms': checkOne,
      'check of one file ÷ node (target 10 or less)': checkOne / node,
      'helm template of 1,000 environments, ms': template,
      'check, 1,000 requests, ms': check,
      'check ÷ helm template (target 3 or less)': check / template,
      'check, 10,000 requests, ms': checkLarge,
      'check, 10,000 ÷ 1,000 (target 10 or less)': checkLarge / check,
      'render, one file, ms': await berth(3, 'render', oneFile),
      'render, 1,000 requests, ms': await berth(1, 'render', thousand),
      'render, 10,000 requests, ms': await berth(1, 'render', tenThousand),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
