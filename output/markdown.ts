import { printable } from './text.ts';

/** GitHub refuses a comment of more than 65,536 characters. */
const COMMENT_LIMIT = 60_000;
const LONGEST_SPAN = 1000;

/** A code span, inside which a user's text makes no link, mention, image or table cell. */
export function code(text: string): string {
  const safe = printable(text.length > LONGEST_SPAN ? `${text.slice(0, LONGEST_SPAN)}…` : text).replace(
    /(\\*)\|/g,
    '$1$1\\|',
  );
  const fence = '`'.repeat(Math.max(0, ...(safe.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return fence.length > 1 ? `${fence} ${safe} ${fence}` : `${fence}${safe}${fence}`;
}

/** A sentence that may quote a user. Each word that Markdown or a forge could act on becomes a code span. */
export function prose(text: string): string {
  return printable(text).replace(/\S+/g, (word) => (/[\\`*_[\]<>|~&@#$!]|:\S|www\./i.test(word) ? code(word) : word));
}

/** As many lines as fit in a pull request comment, and then how many did not. */
export function withinComment(lines: readonly string[], closing: readonly string[] = []): string {
  let size = 0;
  const shown = lines.filter((line) => {
    size += line.length + 1;
    return size <= COMMENT_LIMIT;
  });
  const more = lines.length - shown.length;
  return [
    ...shown,
    ...closing,
    ...(more > 0 ? ['', `… and ${more} more lines. The text output has them all.`] : []),
    '',
  ].join('\n');
}
