import { type DestinationStream, type LevelWithSilent, type Logger, pino } from 'pino';
import { isApiError } from './errors.ts';

export type { Logger };

export type LogLevel = LevelWithSilent;

/** One JSON object a line, on standard error by default. */
export function createLogger(level: LogLevel = 'info', destination: DestinationStream = process.stderr): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError },
    },
    destination,
  );
}

/** The parts of an error that are safe to log. Only an ApiError's message is kept, as others may quote a secret. */
export function describeError(error: unknown): { error: string; frames?: string[] } {
  if (isApiError(error)) return { error: error.message };
  if (!(error instanceof Error)) return { error: `a thrown ${typeof error}` };
  // A message can contain lines that look like frames, so only what follows it in the stack is used.
  const stack = String(error.stack);
  const message = String(error.message);
  const start = stack.indexOf(`${message}\n    at `);
  const lines = start < 0 ? [] : stack.slice(start + message.length).split('\n');
  const frames = lines.filter((line) => line.startsWith('    at ')).map((line) => line.slice('    at '.length));
  return { error: error.constructor.name, frames };
}
