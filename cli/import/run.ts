import type { Tier } from '../../apis/request.ts';
import { UNDECIDED } from '../../apis/undecided.ts';
import { compositionFor } from '../../engine/platform.ts';
import { type Reading, readFleet } from '../fleet/snapshot.ts';
import type { GlobalOptions } from '../options.ts';
import { UsageError } from '../output/errors.ts';
import { count, toJson } from '../output/text.ts';
import { loadPlatform } from '../platform/load.ts';
import { ASK_FOR_REVIEWER, withSession } from '../session.ts';
import { adoptable, adopterOf } from './claim.ts';
import { type Draft, draft } from './draft.ts';
import { formatDrafts } from './format.ts';
import { survey, surveyCluster } from './survey.ts';

interface ImportOptions extends GlobalOptions {
  readonly tier?: Tier;
  readonly output: 'yaml' | 'json';
}

const KIND = 'Environment';

export async function runImport(names: readonly string[], options: ImportOptions): Promise<void> {
  const { platform } = await loadPlatform(options.platform);
  const task = { name: 'read the cluster', ifForbidden: ASK_FOR_REVIEWER };
  const drafts = await withSession(options, task, (session) => draftAll({ ...session, platform }, names, options));
  process.stdout.write(options.output === 'json' ? toJson({ drafts }) : formatDrafts(drafts));
  // On a terminal the draft has just said so itself.
  if (!process.stdout.isTTY) process.stderr.write(summary(drafts));
}

async function draftAll(reading: Reading, names: readonly string[], options: ImportOptions): Promise<Draft[]> {
  const composition = compositionFor(reading.platform, KIND);
  if (!composition?.api.spec.properties?.namespace) {
    throw new UsageError(`This platform has no ${KIND} that can adopt a namespace, so there is nothing to draft.`);
  }
  const fleet = await readFleet(reading, Date.now());
  // `kubectl get namespaces -o name` prints them with their kind.
  const distinct = new Set(names.map((name) => name.replace(/^namespace\//, '')));
  const namespaces = [...distinct].map((name) => adoptable(fleet, name));
  const cluster = await surveyCluster(reading);
  const drafts: Draft[] = [];
  for (const namespace of namespaces) {
    const owner = adopterOf(fleet, KIND, namespace, options.namespace);
    const found = await survey(reading, namespace, cluster);
    drafts.push(draft({ fleet, composition, owner, tier: options.tier }, found));
  }
  return drafts;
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
