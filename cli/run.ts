import { CommanderError } from 'commander';
import { messageOf } from './output/errors.ts';
import { printableLines } from './output/text.ts';
import { createProgram } from './program.ts';

const COULD_NOT_RUN = 2;

// `berth render | head` closes the pipe early, which is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? undefined : COULD_NOT_RUN),
);

try {
  await createProgram().parseAsync();
} catch (error) {
  // Commander has already printed its help or its complaint.
  if (!(error instanceof CommanderError)) process.stderr.write(`error: ${printableLines(messageOf(error))}\n`);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
}
