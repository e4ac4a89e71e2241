import type { Kind } from '../../apis/kind.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Request } from '../../apis/request.ts';
import { findCondition } from '../../apis/status.ts';
import type { Diagnostic } from '../../manifests/diagnostic.ts';
import { describeObject } from '../../manifests/diagnostic.ts';
import type { Sync, Unapplied } from './sync.ts';

export interface View {
  readonly rows: readonly Row[];
  readonly diagnostics: readonly Diagnostic[];
  /** Why the platform's latest source does not load. */
  readonly platformError?: string;
}

export interface Screen {
  /** Prints a permanent line. */
  say(text: string): void;
  /** Shows a temporary line, until the next call. */
  progress(text: string): void;
  show(view: View): void;
  /** Leaves the whole view on the screen, with nothing cut. */
  finish(view?: View): void;
}

export interface Row {
  readonly kind: string;
  readonly name: string;
  readonly state: 'Ready' | 'Waiting' | 'Stalled' | 'Expired' | 'Not applied';
  /** The namespace and outputs of a Ready object. For any other, why it is not Ready. */
  readonly detail: string;
  readonly inCluster?: boolean;
}

/** One row for each object in the cluster that reports a state, and for each that could not be put there. */
export function rowsOf(kinds: readonly Kind[], sync: Sync, unapplied: readonly Unapplied[]): Row[] {
  const rows = new Map<string, Row>();
  for (const kind of kinds.filter(({ status }) => status)) {
    for (const object of sync.cacheOf(kind).list()) {
      rows.set(describeObject(object), { ...identity(object), ...stateOf(object as Request), inCluster: true });
    }
  }
  for (const { object, message, missingNamespace } of unapplied) {
    const team = missingNamespace === undefined ? undefined : rows.get(`Team ${missingNamespace}`);
    const state = team && team.state !== 'Stalled' ? 'Waiting' : 'Not applied';
    const detail = team ? `Team ${team.name} has no namespace yet.` : message;
    const key = describeObject(object);
    rows.set(key, { ...rows.get(key), ...identity(object), state, detail });
  }
  return [...rows.values()].sort((a, b) => a.name.localeCompare(b.name) || a.kind.localeCompare(b.kind));
}

function identity({ kind, metadata: { namespace, name } }: KubeObject): Pick<Row, 'kind' | 'name'> {
  return { kind, name: namespace ? `${namespace}/${name}` : name };
}

function stateOf({ metadata, status }: Request): Pick<Row, 'state' | 'detail'> {
  if (status?.observedGeneration !== metadata.generation) {
    return { state: 'Waiting', detail: metadata.deletionTimestamp ? 'Deleting' : 'The controller has yet to see it.' };
  }
  const expired = findCondition(status, 'Expired');
  if (expired?.status === 'True') return { state: 'Expired', detail: expired.message ?? '' };
  const ready = findCondition(status, 'Ready');
  if (ready?.status === 'True') {
    const outputs = Object.entries(status?.outputs ?? {}).map(([key, value]) => `${key} ${value}`);
    const place = status?.namespace ? [`Namespace ${status.namespace}`] : [];
    return { state: 'Ready', detail: [...place, ...outputs].join(', ') };
  }
  const stalled = findCondition(status, 'Stalled')?.status === 'True';
  return { state: stalled ? 'Stalled' : 'Waiting', detail: ready ? `${ready.reason}: ${ready.message}` : '' };
}
