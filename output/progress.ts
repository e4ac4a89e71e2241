import { printable } from './text.ts';

export interface Progress {
  /** Cheap enough to call for every item: the line is redrawn ten times a second at most. */
  update(text: string): void;
  /** Erases the line. Call it before printing anything else. */
  done(): void;
}

const REDRAW_MS = 100;

/** A progress line for terminals. It prints nothing to a pipe, or for work that finishes quickly. */
export function progress(stream: NodeJS.WriteStream = process.stderr): Progress {
  let drawnAt = performance.now();
  let visible = false;
  const draw = (text: string): void => {
    stream.cursorTo(0);
    stream.write(text.slice(0, (stream.columns || 80) - 1));
    stream.clearLine(1);
    visible = text !== '';
  };
  return {
    update(text) {
      if (!stream.isTTY || performance.now() - drawnAt < REDRAW_MS) return;
      drawnAt = performance.now();
      draw(printable(text));
    },
    done() {
      if (visible) draw('');
    },
  };
}
