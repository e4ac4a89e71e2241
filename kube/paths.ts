import type { KubeObject, Ref, Resource } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';

export function groupPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

export function collectionPath({ apiVersion, plural }: Resource, namespace?: string): string {
  return `${groupPath(apiVersion)}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${plural}`;
}

export function objectPath(resource: Resource, { name, namespace }: Ref): string {
  return `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
}

/** Without a usable name, an object's URL would be that of its whole collection. */
export function isAddressable({ name, namespace }: Ref): boolean {
  return Boolean(name) && name !== '.' && name !== '..' && namespace !== '.' && namespace !== '..';
}

export function query(parameters: Record<string, string | number | boolean | undefined>): string {
  let text = '';
  for (const name in parameters) {
    const value = parameters[name];
    if (value) text += `${text ? '&' : '?'}${name}=${encodeURIComponent(value)}`;
  }
  return text;
}

/** Which of a kind's objects to list or watch. */
export interface Selection {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

type Test = (object: KubeObject) => boolean;

/** Evaluates selectors as the server does. They may use `a=b`, `a!=b`, `a` and `!a`, but not sets. */
export function matcher({ namespace, labelSelector, fieldSelector }: Selection): Test {
  const tests = [
    ...terms(labelSelector, (object, key) => object.metadata.labels?.[key]),
    ...terms(fieldSelector, (object, key) => String(valueAt(object, key.split('.')) ?? '')),
  ];
  if (namespace) tests.push((object) => object.metadata.namespace === namespace);
  return (object) => tests.every((test) => test(object));
}

function terms(selector: string | undefined, read: (object: KubeObject, key: string) => string | undefined): Test[] {
  return (selector ? selector.split(',') : []).map((term) => {
    const [, not, key, operator, value] = /^(!?)([\w./-]+)(?:(==?|!=)(.*))?$/.exec(term.trim()) ?? [];
    if (!key) throw new RangeError(`a cache cannot evaluate the selector "${term}"`);
    if (operator) return (object) => (read(object, key) === value) === (operator !== '!=');
    return (object) => (read(object, key) === undefined) === (not === '!');
  });
}
