import { GROUP } from '../apis/kind.ts';
import { SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { isDnsLabel } from '../apis/names.ts';
import { groupOf, isBuiltIn, type KubeObject, type Resource } from '../apis/object.ts';
import { PlatformError, refuseUnknownOptions } from '../apis/platform-error.ts';
import type { RecordedPlace } from '../apis/record.ts';
import {
  isA,
  isGuardrail,
  NAMESPACES,
  RBAC_GROUP,
  resourceNamed,
  SERVICE_ACCOUNTS,
  typeOf,
} from '../apis/resources.ts';
import { isKnownClusterScoped } from '../apis/scope.ts';

/** A type that a composition creates in one of the platform's namespaces or, without `namespace`, cluster-scoped. */
export interface Elsewhere {
  readonly type: string | Resource;
  readonly namespace?: string;
}

export interface Place extends Resource {
  readonly namespace?: string;
}

export const placeKey = (place: Omit<Place, 'plural'>): string => `${typeOf(place)} ${place.namespace ?? ''}`;
export const recordedPlace = (place: Place): RecordedPlace => ({ type: typeOf(place), namespace: place.namespace });
export const placeOnRecord = ({ type, namespace }: RecordedPlace): Place => ({ ...resourceNamed(type), namespace });

export const isAt = (place: Place, object: KubeObject): boolean =>
  isA(place, object) && place.namespace === object.metadata.namespace;

export function toPlaces(kind: string, entries: readonly Elsewhere[]): Place[] {
  const fail = (mistake: string, remedy: string): never => {
    throw new PlatformError(`Composition of ${kind}`, mistake, remedy);
  };
  const example = "[{ type: 'argoproj.io/v1alpha1/AppProject', namespace: 'argocd' }]";
  if (!Array.isArray(entries) || entries.some((entry) => !entry?.type))
    fail('createsElsewhere is no list of places', `Write ${example}`);
  return entries.map((entry: Elsewhere) => {
    refuseUnknownOptions(`A place of ${kind}`, entry, ['type', 'namespace']);
    const { type, namespace } = entry;
    const place = { ...(typeof type === 'string' ? resourceNamed(type) : type), namespace };
    const fault = faultOf(place) ?? misplacement(place);
    return fault ? fail(...fault) : place;
  });
}

/** Access, the network and the budget are modelled for the request's own namespace alone. */
function faultOf(place: Place): [string, string] | undefined {
  const group = groupOf(place.apiVersion);
  if (group === RBAC_GROUP || isA(SERVICE_ACCOUNTS, place))
    return [
      `a ${place.kind} elsewhere would give access that Berth cannot take away`,
      "Grant access through fields.access, or list it in creates for the request's own namespace",
    ];
  if (isGuardrail(place) || isA(NAMESPACES, place))
    return [`a ${place.kind} elsewhere would escape the rules`, "List it in creates, for the request's own namespace"];
  if (group === GROUP || /^(admissionregistration|apiextensions|apiregistration)\.k8s\.io$/.test(group))
    return [`a ${place.kind} would let a request change Berth itself`, 'Install it beside Berth'];
  return undefined;
}

function misplacement(place: Place): [string, string] | undefined {
  const { kind, namespace } = place;
  if (namespace === undefined)
    return isBuiltIn(place) && !isKnownClusterScoped(place)
      ? [`${kind} is namespaced`, 'Give its entry in createsElsewhere a namespace']
      : undefined;
  if (isKnownClusterScoped(place))
    return [`${kind} is cluster-wide`, 'Leave the namespace out of its entry in createsElsewhere'];
  if (!isDnsLabel(namespace)) return [`"${namespace}" is no valid namespace`, 'Name one, without wildcards'];
  return namespace === SYSTEM_NAMESPACE
    ? [`${SYSTEM_NAMESPACE} holds the platform's own code`, 'Use another namespace']
    : undefined;
}
