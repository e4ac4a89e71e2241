import { fstatSync } from 'node:fs';
import { CommanderError } from 'commander';
import { messageOf } from '../output/errors.ts';
import { completeWrites } from '../output/stream.ts';
import { printableLines } from '../output/text.ts';
import { program } from './program.ts';

const COULD_NOT_RUN = 2;

// A reader that leaves early, as `head` does, is no fault. The command runs on, so that it exits with its verdict.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') return;
  process.stderr.write(`error: Cannot write to standard output: ${error.message}.\n`);
  process.exit(COULD_NOT_RUN);
});
// There is nowhere left to report a failure of standard error, and it must not change the verdict either.
process.stderr.on('error', () => {});
if (fstatSync(process.stdout.fd).isFile()) completeWrites(process.stdout);

try {
  await program.parseAsync();
} catch (error) {
  // Commander has already printed its help or its complaint.
  if (!(error instanceof CommanderError)) process.stderr.write(`error: ${printableLines(messageOf(error))}\n`);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
}
