import { ANNOTATIONS } from '../apis/marks.ts';
import { type KubeObject, orNone } from '../apis/object.ts';
import { formatPath, type Path, valueAt } from '../apis/path.ts';
import type { Binding } from '../apis/rbac.ts';
import { readRecord } from '../apis/record.ts';
import { isA, isSealed, NAMESPACES, ROLE_BINDINGS, typeOf } from '../apis/resources.ts';
import { subjectKey } from '../apis/subject.ts';
import { BOOKKEEPING } from '../check/judgement.ts';
import { readBinding } from '../engine/access/bindings.ts';
import { endOf } from '../engine/access/grants.ts';
import type { Fleet } from '../engine/fleet.ts';
import type { Action } from '../engine/lifecycle/change-set.ts';
import { liveValueAt, pullSecretsOf } from '../engine/objects/diff.ts';
import { berthEntry, covers, leafPaths } from '../engine/objects/fields.ts';
import { namespaceOf } from '../engine/render/acceptance.ts';
import type { AccessChange, Changes, FieldChange, ObjectChange } from './changes.ts';

type Of<Type> = Extract<Action, { type: Type }>;

/** Tells an action as a user sees it. `fleet` is as it is just before the action. */
export function describeAction(
  action: Action,
  fleet: Fleet,
  into: Changes,
  wasProvisioned: boolean,
  namespace: string,
): void {
  const placeOf = (object: KubeObject) =>
    isA(NAMESPACES, object) || object.metadata.namespace === namespace
      ? {}
      : { elsewhere: object.metadata.namespace ?? 'the cluster' };
  switch (action.type) {
    case 'revoke':
      into.access.push(
        ...action.removed.map(
          ({ subject, role, cause, by }) => ({ change: 'loses', subject, role, cause, by }) as const,
        ),
      );
      break;
    case 'grant':
      into.access.push(...grantChanges(action, fleet));
      break;
    case 'record':
      into.objects.push(...namespaceChanges(action, fleet.namespace(action.object.metadata.name)));
      break;
    case 'apply':
      // Of a type that cannot be listed, an object that seems to be missing may well be there.
      if (!(fleet.unread.includes(typeOf(action.child.object)) && wasProvisioned))
        into.objects.push(...childChanges(action).map((change) => ({ ...change, ...placeOf(action.child.object) })));
      break;
    case 'share-pull-secrets': {
      const { live, names } = action;
      const fields = [{ path: 'imagePullSecrets', before: orNone(pullSecretsOf(live)), after: names }];
      into.objects.push({ change: 'update', kind: live.kind, name: live.metadata.name, fields });
      break;
    }
    case 'delete':
      into.deletions.push({ kind: action.live.kind, name: action.live.metadata.name, ...placeOf(action.live) });
      break;
    case 'close-outside':
      if (action.destroy) into.deletions.push({ kind: 'outside', name: action.intent.system });
      break;
  }
}

function grantChanges({ binding, wanted }: Of<'grant'>, fleet: Fleet): AccessChange[] {
  const live = fleet.get<Binding>(ROLE_BINDINGS, binding);
  const before = new Map(live && readBinding(live).holders.map((holder) => [subjectKey(holder.subject), holder]));
  return wanted.grants
    .filter(({ role, withheld }) => role === binding.role && !withheld)
    .flatMap(({ subject, role, until, ownUntil }): AccessChange[] => {
      const holder = before.get(subjectKey(subject));
      if (!holder) return [{ change: 'gains', subject, role, until }];
      const later = endOf({ until: ownUntil }) - endOf(holder);
      return later === 0
        ? []
        : [{ change: later > 0 ? 'extends' : 'shortens', subject, role, until, was: holder.until }];
    });
}

function childChanges({ child: { object }, live, change }: Of<'apply'>): ObjectChange[] {
  const named = { kind: object.kind, name: object.metadata.name };
  if (!live) return [{ change: 'create', ...named, fields: [] }];
  if (change && 'paths' in change)
    return [{ change: change.type, ...named, fields: fieldChanges(change.object, live, change.paths) }];
  // A Secret's values are never read, so only the digest of its render can tell that it changes.
  const [before, after] = [live, object].map(({ metadata }) => metadata.annotations?.[ANNOTATIONS.digest]);
  return before === after ? [] : [{ change: 'update', ...named, fields: [{ path: 'data', hidden: true }] }];
}

function isShown([first, second, key]: Path): boolean {
  return !(first === 'metadata' && second === 'annotations' && BOOKKEEPING.includes(String(key)));
}

function fieldChanges(wanted: KubeObject, live: KubeObject, paths: readonly Path[]): FieldChange[] {
  const entry = berthEntry(live) ?? {};
  const sealed = isSealed(wanted);
  const changed = paths.filter(isShown).map((path): FieldChange => {
    const [before, after] = [liveValueAt(wanted, live, path), valueAt(wanted, path)];
    // What another manager wrote could be anything, a password too.
    const ours =
      before === undefined || (sealed && path[0] !== 'metadata') || covers(entry, wanted, path) || isLabel(path);
    return { path: formatPath(path), after, ...(ours ? { before } : { hidden: true }) };
  });
  const dropped = (sealed ? [] : leafPaths(live))
    .filter((path) => isShown(path) && liveValueAt(live, wanted, path) === undefined && covers(entry, live, path))
    .filter((path) => typeof valueAt(live, path) !== 'object')
    .map((path) => ({ path: formatPath(path), before: valueAt(live, path) }));
  return [...changed, ...dropped];
}

function isLabel([first, second]: Path): boolean {
  return first === 'metadata' && second === 'labels';
}

/** The namespace's labels and annotations, and the promises of its record, which no object shows. */
function namespaceChanges({ object: wanted, record }: Of<'record'>, live: KubeObject | undefined): ObjectChange[] {
  const { name } = wanted.metadata;
  const named = { kind: NAMESPACES.kind, name };
  if (!live) return [{ change: 'create', ...named, fields: [] }];
  const previous = readRecord(live);
  const paths = [...leafPaths(wanted), ...(previous ? leafPaths(namespaceOf(name, previous)) : [])].filter(isShown);
  const marks = [...new Map(paths.map((path) => [formatPath(path), path]))].map(([text, path]) => ({
    path: text,
    before: valueAt(live, path),
    after: valueAt(wanted, path),
  }));
  const promises = (['state', 'deletionPolicy', 'expiresAt'] as const).map((field) => ({
    path: `record.${field}`,
    before: previous?.[field],
    after: record[field],
  }));
  const fields = [...marks, ...promises].filter(({ before, after }) => before !== after);
  return fields.length > 0 ? [{ change: 'update', ...named, fields }] : [];
}
