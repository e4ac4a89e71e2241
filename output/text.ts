const CONTROLS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u00A0\u200B\uFEFF]/gu;

/** Spells out control characters and invisible spaces, so that a user's text cannot move the cursor or hide a typo. */
export function printable(text: string): string {
  return text.replace(CONTROLS, (control) =>
    control === '\n' ? '\\n' : `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** As `printable`, for a message whose own line breaks are to stay. */
export function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join('\n');
}

/** "1 file", "2 files". */
export function count(amount: number, singular: string, plural = `${singular}s`): string {
  return `${amount} ${amount === 1 ? singular : plural}`;
}

export function toJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** "a, b and 3 more". */
export function some(names: readonly string[], most = 6): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(', ')} and ${rest} more` : names.join(', ');
}

/** Text as one word of a shell command. */
export function shellWord(text: string): string {
  return /^[\w.:/=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Breaks text at spaces into lines of at most `width`. A longer word gets a line of its own. */
export function wrap(text: string, width: number): string[] {
  return text.match(new RegExp(`\\S.{0,${Math.max(0, width - 1)}}(?<=\\S)(?=\\s|$)|\\S+`, 'g')) ?? [];
}

/** Sorts by text keys, each worked out once, and alike in every locale. */
export function sortedBy<T>(items: Iterable<T>, keysOf: (item: T) => readonly (string | number | undefined)[]): T[] {
  return Array.from(items, (item) => ({ item, key: keysOf(item).join('\0') }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ item }) => item);
}
