import { NoAnswer } from './errors.ts';
import { parseJson } from './wire.ts';

const ITEM_DEPTH = 3;

/**
 * Reads the JSON of a list as it arrives, and holds the text of one item at a time. The server limits a page by its
 * number of items, not by its size, so a whole page can take hundreds of megabytes.
 */
export class ListReader {
  /** The list's own text so far, with a `0` in the place of each item. */
  envelope = '';
  readonly #onItem: (item: object) => void;
  #item = '';
  #depth = 0;
  #inArray = false;
  #inString = false;
  /** How many characters at the start of the next piece finish an escape sequence. */
  #skip = 0;

  constructor(onItem: (item: object) => void) {
    this.#onItem = onItem;
  }

  push(piece: string): void {
    const syntax = /["\\[\]{}]/g;
    let start = 0;
    syntax.lastIndex = this.#skip;
    let position = this.#skip;
    while (syntax.test(piece)) {
      const index = syntax.lastIndex - 1;
      const character = piece[index];
      if (character === '\\') syntax.lastIndex++;
      else if (character === '"') this.#inString = !this.#inString;
      else if (!this.#inString) start = this.#bracket(piece, start, index);
      position = syntax.lastIndex;
    }
    this.#skip = Math.max(0, position - piece.length);
    if (this.#inArray && this.#depth >= ITEM_DEPTH) this.#item += piece.slice(start);
    else this.envelope += piece.slice(start);
  }

  /** Handles the bracket at `index`. Takes and returns the offset of the first character that is not yet stored. */
  #bracket(piece: string, start: number, index: number): number {
    const opens = piece[index] === '{' || piece[index] === '[';
    const depth = opens ? ++this.#depth : this.#depth--;
    if (depth === ITEM_DEPTH - 1) this.#inArray = piece[index] === '[';
    if (depth !== ITEM_DEPTH || !this.#inArray) return start;
    if (opens) {
      this.envelope += `${piece.slice(start, index)}0`;
      return index;
    }
    const item = parseJson(this.#item + piece.slice(start, index + 1));
    if (!item) throw new NoAnswer('the answer is not JSON');
    this.#onItem(item);
    this.#item = '';
    return index + 1;
  }
}
