import { SECTIONS } from './concerns.ts';
import type { Report } from './report.ts';

export const LISTS = [...SECTIONS, 'namespaces'] as const;

/** The cluster that a line is about, in a report of several. */
export const clusterOf = (line: object | undefined): string | undefined =>
  (line as { cluster?: string } | undefined)?.cluster;

/** One cluster's lines of a report of several. `plain` takes their cluster off, as a report of that one would have them. */
export function partOf<T extends Partial<Report>>(report: T, name: string, plain = false): T {
  const lists = LISTS.map((list) => {
    const lines = (report[list] as readonly object[] | undefined)?.filter((line) => clusterOf(line) === name) ?? [];
    return [list, plain ? lines.map(({ cluster, ...line }: { cluster?: string }) => line) : lines];
  });
  const server = report.clusters?.find((each) => each.name === name)?.server;
  return { ...report, ...Object.fromEntries(lists), cluster: server ?? 'other clusters' };
}
