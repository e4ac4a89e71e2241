import type { KubeObject, Resource } from '../apis/object.ts';
import type { KubeClient, ListOptions } from './client.ts';

/** A command's connection to a cluster. */
export interface Session {
  readonly client: KubeClient;
  readonly signal: AbortSignal;
  readonly progress?: { update(text: string): void };
}

/** Past this many namespaces, one list of a whole kind is cheaper than a list in each. */
const FEW_NAMESPACES = 20;

export interface Listing extends Omit<ListOptions, 'namespace'> {
  /** @default all */
  readonly namespaces?: ReadonlySet<string>;
}

/** Visits a kind's objects a page at a time, so that no whole list is held. */
export async function forEach(
  { client, signal, progress }: Session,
  resource: Resource,
  { namespaces, ...options }: Listing,
  visit: (object: KubeObject) => void,
): Promise<void> {
  let read = 0;
  const list = async (namespace: string | undefined): Promise<void> => {
    for await (const { items } of client.pages(resource, { ...options, namespace }, signal)) {
      for (const item of items) if (namespaces?.has(item.metadata.namespace ?? '') ?? true) visit(item);
      read += items.length;
      progress?.update(`Reading ${resource.plural}: ${read}`);
    }
  };
  await Promise.all((namespaces && namespaces.size <= FEW_NAMESPACES ? [...namespaces] : [undefined]).map(list));
}

/** What came of a command's work on one cluster. `cluster` is unset if that is the only one. */
export type OfCluster<T> =
  | { readonly cluster?: string; readonly value: T; readonly error?: undefined }
  | { readonly cluster: string; readonly value?: undefined; readonly error: string };
