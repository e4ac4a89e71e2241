import { planRelease, type Release, release } from '../../adopt/release.ts';
import { describeOwner } from '../../apis/marks.ts';
import { nameOf } from '../../apis/object.ts';
import { printableLines, toJson } from '../../output/text.ts';
import type { GlobalOptions } from '../session.ts';
import { withSession } from '../session.ts';

interface ReleaseOptions extends GlobalOptions {
  readonly dryRun?: boolean;
  readonly output: 'text' | 'json';
}

export async function runRelease(name: string, options: ReleaseOptions): Promise<void> {
  const task = {
    name: `release the namespace ${name}`,
    ifForbidden: 'It takes a cluster administrator.',
    otherwise: 'It is safe to run this again.',
  };
  await withSession(options, task, async (session) => {
    const plan = await planRelease(session, name);
    if (!options.dryRun) await release(session, plan);
    process.stdout.write(report(plan, options));
  });
}

function report(
  { namespace, record: { owner }, guardrails, others }: Release,
  { output, dryRun = false }: ReleaseOptions,
): string {
  const { name } = namespace.metadata;
  const deleted = guardrails.map(({ object }) => nameOf(object));
  const unmarked = [...others.map(({ object }) => nameOf(object)), nameOf(namespace)];
  if (output === 'json') return toJson({ namespace: name, owner, deleted, unmarked, dryRun });
  const lines = [
    ...deleted.map((object) => `${dryRun ? 'would delete' : 'deleted'} ${object}`),
    ...unmarked.map((object) => `${dryRun ? 'would unmark' : 'unmarked'} ${object}`),
    dryRun
      ? 'Nothing was changed.'
      : `Released ${name} from ${describeOwner(owner)}. Berth's quota and network fence are gone; its data and its Pod Security labels stay.`,
  ];
  return `${printableLines(lines.join('\n'))}\n`;
}
