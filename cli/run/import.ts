import { type Draft, draftAll } from '../../adopt/draft.ts';
import { UNDECIDED } from '../../apis/undecided.ts';
import { platformOn } from '../../install/installed.ts';
import { count, printable, toJson, wrap } from '../../output/text.ts';
import { toYaml } from '../../output/yaml.ts';
import { loadPlatform } from '../../platform/load.ts';
import { ASK_FOR_REVIEWER, type GlobalOptions, withSession } from '../session.ts';

interface ImportOptions extends GlobalOptions {
  readonly tier?: string;
  readonly output: 'yaml' | 'json';
}

export async function runImport(names: readonly string[], options: ImportOptions): Promise<void> {
  const { platform } = await loadPlatform(options.platform);
  const task = { name: 'read the cluster', ifForbidden: ASK_FOR_REVIEWER };
  const drafts = await withSession(options, task, async (session) =>
    draftAll({ ...session, platform: await platformOn(session, platform, options.cluster) }, names, options),
  );
  process.stdout.write(options.output === 'json' ? toJson({ drafts }) : drafts.map(formatDraft).join('---\n'));
  // On a terminal, the draft's own comments have just shown this summary.
  if (!process.stdout.isTTY) process.stderr.write(summary(drafts));
}

function summary(drafts: readonly Draft[]): string {
  const decisions = count(drafts.flatMap((one) => one.decisions).length, 'decision');
  const undecided = drafts.filter((one) => one.decisions.some((decision) => decision.undecided)).length;
  return [
    ...(undecided > 0 ? [`${count(undecided, 'request')} cannot be filed until each ${UNDECIDED} is replaced.`] : []),
    `Drafted ${count(drafts.length, 'request')}, with ${decisions} to read. To adopt, a cluster administrator runs:`,
    ...drafts.map(({ consent }) => `  ${consent}`),
    '',
  ].join('\n');
}

const WIDTH = 96;

/** One YAML document, under comments that say what is left to decide and to do. */
function formatDraft({ namespace, request, decisions, consent }: Draft): string {
  const lines = [
    `Drafted from the namespace ${namespace}. To decide before you file it:`,
    '',
    ...decisions.flatMap(({ topic, message, command, undecided }) => [
      ...wrap(printable(`${undecided ? `CHOOSE ${undecided}` : topic}: ${message}`), WIDTH).map((line, index) =>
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
