import { formatTime } from '../../apis/time.ts';
import type { OfCluster } from '../../kube/listing.ts';
import { LISTS } from '../clusters.ts';
import { CONCERN_NAMES } from '../concerns.ts';
import type { Attention, Report, Scope } from '../report.ts';

/** One report of all the clusters. One that could not be read is its first concern. */
export function combinedReport(outcomes: readonly OfCluster<Report>[], scope: Scope, now: number): Report {
  const [first] = outcomes;
  if (first?.value && first.cluster === undefined) return first.value;
  const reports = outcomes.flatMap(({ value }) => value ?? []);
  const linesOf = (list: (typeof LISTS)[number]) =>
    outcomes.flatMap(({ cluster, value }) => value?.[list].map((line) => ({ cluster, ...line })) ?? []);
  const lists = Object.fromEntries(LISTS.map((list) => [list, linesOf(list)])) as unknown as Pick<
    Report,
    (typeof LISTS)[number]
  >;
  const unread = outcomes.flatMap(({ cluster, error }): Attention[] => {
    const line = {
      cluster,
      concern: 'unread',
      severity: 'high',
      about: `Cluster ${cluster}`,
      message: error ?? '',
    } as const;
    return error === undefined ? [] : [line];
  });
  const groups = reports.flatMap((report) => report.scope.groups ?? []);
  const byNote = Map.groupBy(
    outcomes.flatMap(({ cluster, value, error }) =>
      (value?.notes ?? [`It could not be read. ${error}`]).map((note) => ({ cluster, note })),
    ),
    ({ note }) => note,
  );
  return {
    cluster: outcomes.map(({ cluster }) => cluster).join(', '),
    clusters: outcomes.map(({ cluster: name = '', value, error }) => ({ name, server: value?.cluster, error })),
    generatedAt: reports.map(({ generatedAt }) => generatedAt).sort()[0] ?? formatTime(now),
    scope: { ...scope, ...reports[0]?.scope, ...(groups.length > 0 && { groups: [...new Set(groups)] }) },
    kinds: Object.assign({}, ...reports.map(({ kinds }) => kinds)),
    notes: [...byNote].map(([note, from]) =>
      from.length === outcomes.length ? note : `${from.map(({ cluster }) => cluster).join(', ')}: ${note}`,
    ),
    ...lists,
    attention: [...unread, ...lists.attention].sort(
      (a, b) => CONCERN_NAMES.indexOf(a.concern) - CONCERN_NAMES.indexOf(b.concern),
    ),
  };
}
