import { printable } from '../output/text.ts';
import { toYaml } from '../output/yaml.ts';
import type { Draft } from './draft.ts';

const WIDTH = 96;

/** One document for each draft, under comments that say what is left to decide and to do. */
export function formatDrafts(drafts: readonly Draft[]): string {
  return drafts.map(formatDraft).join('---\n');
}

function formatDraft({ namespace, request, decisions, consent }: Draft): string {
  const lines = [
    `Drafted from the namespace ${namespace}. To decide before you file it:`,
    '',
    ...decisions.flatMap(({ topic, message, command, undecided }) => [
      ...wrap(`${undecided ? `CHOOSE ${undecided}` : topic}: ${message}`).map((line, index) =>
        index === 0 ? `- ${line}` : `  ${line}`,
      ),
      ...(command ? [`    ${command}`] : []),
    ]),
    '',
    'Then a cluster administrator lets this request adopt the namespace:',
    `    ${consent}`,
  ];
  // A line break in a name would end the comment, and what follows it would be part of the request.
  return lines.map((line) => `${`# ${printable(line)}`.trimEnd()}\n`).join('') + toYaml([request]);
}

function wrap(text: string): string[] {
  const lines = printable(text).match(new RegExp(`\\S.{0,${WIDTH - 1}}(?= |$)|\\S+`, 'g'));
  return lines ?? [];
}
