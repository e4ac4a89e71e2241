import type { KubeObject } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';

/** The foreign finalizers on a terminating namespace, and those on its contents, of which only the names are taken. */
export function blockersOf(namespace: KubeObject): string[] {
  const listAt = (...path: string[]): unknown[] => [valueAt(namespace, path) ?? []].flat();
  const remaining = listAt('status', 'conditions').find(
    (condition) => valueAt(condition, ['type']) === 'NamespaceFinalizersRemaining',
  );
  const onContents = String(valueAt(remaining, ['message'])).matchAll(/([\w./-]+) in \d+ resource instances/g);
  const names = [
    ...listAt('metadata', 'finalizers'),
    ...listAt('spec', 'finalizers'),
    ...[...onContents].map(([, name]) => name),
  ];
  return [...new Set(names.map(String))].filter((name) => name !== 'kubernetes');
}
