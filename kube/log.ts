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

/** What may be logged of something thrown. Its message could quote a secret, unless it is an ApiError's. */
export function describeError(error: unknown): { error: string; frames?: string[] } {
  if (isApiError(error)) return { error: error.message };
  if (!(error instanceof Error)) return { error: `a thrown ${typeof error}` };
  // A message can hold lines that look like frames. If it was changed since the stack was taken, none is trusted.
  const stack = String(error.stack);
  const message = String(error.message);
  const start = stack.indexOf(`${message}\n    at `);
  const lines = start < 0 ? [] : stack.slice(start + message.length).split('\n');
  const frames = lines.filter((line) => line.startsWith('    at ')).map((line) => line.slice('    at '.length));
  return { error: error.constructor.name, frames };
}
