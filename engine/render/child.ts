import { digest } from '../../apis/digest.ts';
import { ANNOTATIONS, type Owner, ownerKey, withMarks } from '../../apis/marks.ts';
import { groupOf, type KubeObject } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import type { Problem } from '../../apis/reasons.ts';
import type { Hints } from '../../compositions/hints.ts';
import type { OutsideSystem } from '../../compositions/outside.ts';
import type { Type } from '../snapshot.ts';
import type { SecretTemplate } from './secret-references.ts';

/** One rendered object, with what its author said about it. */
export interface Child extends Partial<Hints> {
  readonly object: KubeObject;
  /** The `childKey`s of the objects that must be ready before this one is applied. */
  readonly after?: readonly string[];
  /** The render observes it, so a write to it calls for another render. */
  readonly observed?: boolean;
  /** For a Secret: the keys whose values are filled in at apply time. */
  readonly templates?: Readonly<Record<string, SecretTemplate>>;
  /** For a Secret that carries the credentials of an outside resource. */
  readonly outside?: { readonly system: OutsideSystem; readonly settings: Readonly<Record<string, unknown>> };
}

export interface Refused {
  readonly type: 'refused';
  readonly problem: Problem;
  /** The field that the composition refused. */
  readonly path?: string;
  /** What platform code threw. It may hold a secret, so only offline commands show it. */
  readonly cause?: unknown;
  /** Platform code ran out of time, which a starved machine can also cause. */
  readonly timedOut?: boolean;
  /** The render observes this type, whose objects are not known yet. */
  readonly unread?: Type;
  /** When a render that never settled is tried again. */
  readonly retryAt?: number;
}

/** Without the version: the server shows one object under every version of its kind. */
export function childKey({ apiVersion, kind, metadata }: Pick<KubeObject, 'apiVersion' | 'kind' | 'metadata'>): string {
  return `${metadata.namespace ?? ''} ${groupOf(apiVersion)}/${kind}/${metadata.name}`;
}

/** The child as it is applied: with its owner's marks, and a digest by which a changed render shows. */
export function marked(child: Child, owner: Owner): Child {
  const { object, templates, yields = [] } = child;
  const annotations = {
    [ANNOTATIONS.digest]: digest([object, templates]),
    ...(yields.length > 0 && { [ANNOTATIONS.yields]: JSON.stringify(yields.map(formatPath)) }),
  };
  return { ...child, object: withMarks(object, owner, annotations) };
}

/**
 * The name of a request's resource on an outside system. The namespace is part of it, so that a request which is filed
 * again in another environment does not bring the data along. The digest keeps `a-b/c` and `a/b-c` apart.
 */
export function outsideId(owner: Owner, namespace: string): string {
  const readable = `${namespace}_${owner.name}`.replaceAll(/[^a-z0-9]/g, '_').slice(0, 30);
  return `berth_${readable}_${digest([ownerKey(owner), namespace]).slice(0, 16)}`;
}
