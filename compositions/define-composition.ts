import type { Chart } from 'cdk8s';
import type { Cluster } from '../apis/cluster.ts';
import type { Api } from '../apis/define-api.ts';
import { isDnsLabel } from '../apis/names.ts';
import type { NamedPeers } from '../apis/network-policy.ts';
import type { KubeObject, Resource } from '../apis/object.ts';
import { PlatformError, refuseUnknownOptions } from '../apis/platform-error.ts';
import type { RbacRule } from '../apis/rbac.ts';
import type { Tier } from '../apis/request.ts';
import { isA, NAMESPACES, resourceNamed, SECRETS, typeOf } from '../apis/resources.ts';
import { isKnownClusterScoped } from '../apis/scope.ts';
import { readSubject, type Subject } from '../apis/subject.ts';
import { type Elsewhere, type Place, toPlaces } from './elsewhere.ts';
import type { OutsideSystem, ProvisionProps } from './outside.ts';
import type { SecretReferences } from './secrets.ts';

export interface RenderContext<Spec> {
  /** Valid, with its defaults filled in. */
  readonly spec: Spec;
  readonly name: string;
  readonly team: { readonly name: string; readonly labels: Readonly<Record<string, string>> };
  /** The namespace that the request owns or lives in. The chart puts objects there. */
  readonly namespace: string;
  /** The shipped tier that the request's own, or its host's, is like. */
  readonly tier: Tier;
  /** That tier as the platform names it. */
  readonly tierName: string;
  /** This cluster's name, and its values from the platform's `clusters`. */
  readonly cluster: Cluster;
  /** The live state of one of the request's own objects, or undefined while there is none. A Secret comes without values. */
  observed<T = Observed>(type: string, name: string): T | undefined;
  readonly secrets: SecretReferences;
  /** Asks for the request's resource on an outside system, and a Secret with its credentials. */
  provision(system: OutsideSystem, props: ProvisionProps): void;
}

/** Pass `observed` a type of your own to have its fields checked. */
// biome-ignore lint/suspicious/noExplicitAny: the fields depend on the kind, which is only a string here.
export type Observed = Pick<KubeObject, 'apiVersion' | 'kind' | 'metadata'> & Readonly<Record<string, any>>;

export interface RenderResult {
  /** Reported in `status.outputs`. One that is undefined is left out. */
  readonly outputs?: Readonly<Record<string, string | undefined>>;
}

/** Access that the platform grants in every request. Rules do not judge it; a Lockout still removes it. */
export interface StandingGrant extends Subject {
  readonly role: string;
  /** A shipped tier also stands for those that are like it. @default every tier */
  readonly tiers?: readonly string[];
}

export interface CompositionProps<Spec> {
  /** The types that it may render, as `apps/v1/Deployment`, or spelt out where the plural is irregular. */
  readonly creates: readonly (string | Resource)[];
  /** The types that it may render outside the request's namespace. */
  readonly createsElsewhere?: readonly Elsewhere[];
  /** What it once listed in `creates` or `createsElsewhere`. Berth keeps the right to prune those objects. */
  readonly retired?: readonly (string | Resource | Elsewhere)[];
  /** The ClusterRole behind each role that `spec.access` can name. */
  readonly roles?: Readonly<Record<string, string>>;
  readonly standingAccess?: readonly StandingGrant[];
  /** The Secrets in `berth-system` that it may refer to. */
  readonly platformSecrets?: readonly string[];
  /** The rights that its rendered Roles grant. Kubernetes lets Berth grant only what Berth holds. */
  readonly grantsRights?: readonly RbacRule[];
  /** What each `peer` in `spec.network` means, so that rules can tell which entry opened a path. */
  readonly namedPeers?: NamedPeers;
  readonly outsideSystems?: readonly OutsideSystem[];
  /** Pure and synchronous: the same context always gives the same objects. */
  render(chart: Chart, context: RenderContext<Spec>): RenderResult | undefined;
}

/** What a request of one kind becomes. */
export interface Composition<Spec = unknown>
  extends Required<Omit<CompositionProps<Spec>, 'creates' | 'createsElsewhere' | 'retired'>> {
  readonly api: Api<Spec>;
  readonly creates: readonly Resource[];
  readonly createsElsewhere: readonly Place[];
  readonly retired: readonly Resource[];
  readonly retiredElsewhere: readonly Place[];
}

/** Lets a render function return nothing, as most do. */
type Props<Spec> =
  | CompositionProps<Spec>
  | (Omit<CompositionProps<Spec>, 'render'> & { render(chart: Chart, context: RenderContext<Spec>): void });

export function defineComposition<Spec>(api: Api<Spec>, props: Props<Spec>): Composition {
  if (api?.scope !== 'Namespaced') {
    throw new PlatformError('defineComposition', 'its first argument is no API', 'Pass the result of defineApi');
  }
  checkProps(api, props);
  const outsideSystems = props.outsideSystems ?? [];
  const composition: Composition = {
    api,
    creates: toResources([...props.creates, ...(outsideSystems.length > 0 ? [SECRETS] : [])]),
    createsElsewhere: toPlaces(api.kind, props.createsElsewhere ?? []),
    retired: toResources(props.retired?.flatMap((each) => (isElsewhere(each) ? [] : each)) ?? []),
    retiredElsewhere: toPlaces(api.kind, props.retired?.filter(isElsewhere) ?? []),
    roles: props.roles ?? {},
    standingAccess: props.standingAccess ?? [],
    platformSecrets: props.platformSecrets ?? [],
    grantsRights: props.grantsRights ?? [],
    namedPeers: props.namedPeers ?? {},
    outsideSystems,
    // The engine renders only requests that the API's schema has validated.
    render: props.render as Composition['render'],
  };
  checkTypes(composition);
  checkRoles(composition);
  return composition;
}

const isElsewhere = (entry: string | Resource | Elsewhere): entry is Elsewhere =>
  typeof entry === 'object' && 'type' in entry;

/** The engine makes the namespace itself, so declaring it is allowed and changes nothing. */
function toResources(types: readonly (string | Resource)[]): Resource[] {
  const resources = types.map((type) => (typeof type === 'string' ? resourceNamed(type) : type));
  const unique = new Map(resources.map((resource) => [typeOf(resource), resource]));
  return [...unique.values()].filter((resource) => !isA(NAMESPACES, resource));
}

function fail({ kind }: Api, mistake: string, remedy: string): never {
  throw new PlatformError(`Composition of ${kind}`, mistake, remedy);
}

function checkProps<Spec>(api: Api, props: Props<Spec>): void {
  refuseUnknownOptions(`Composition of ${api.kind}`, props, [
    'creates',
    'createsElsewhere',
    'retired',
    'roles',
    'standingAccess',
    'platformSecrets',
    'grantsRights',
    'namedPeers',
    'outsideSystems',
    'render',
  ]);
  if (typeof props?.render !== 'function') fail(api, 'it has no render function', 'Add render(chart, context)');
  if (!Array.isArray(props.creates)) fail(api, 'it has no creates list', "Add creates: ['v1/ConfigMap']");
}

function checkTypes({ api, creates, retired, createsElsewhere, retiredElsewhere }: Composition): void {
  const partial = [...creates, ...retired, ...createsElsewhere, ...retiredElsewhere].find(
    (resource) => !/^([a-z0-9.-]+\/)?v\w+\/[A-Z]\w*$/.test(typeOf(resource)),
  );
  if (partial) fail(api, `"${partial.kind}" is not a full type`, 'Write it as apps/v1/Deployment or v1/Service');
  const wide = [...creates, ...retired].find(isKnownClusterScoped);
  if (wide) fail(api, `${wide.kind} is cluster-wide`, `List it as createsElsewhere: [{ type: '${typeOf(wide)}' }]`);
}

function checkRoles({ api, roles, standingAccess, grantsRights }: Composition): void {
  const words = grantsRights.flatMap(({ apiGroups = [], resources = [], verbs }) => [
    ...apiGroups,
    ...resources,
    ...verbs,
  ]);
  const excessive = words.find((word) => /\*|^(escalate|bind|impersonate)$/.test(word));
  if (excessive) fail(api, `grantsRights has ${excessive}, which the controller must not hold`, 'Name each right');
  for (const [role, clusterRole] of Object.entries(roles)) {
    if (!isDnsLabel(role)) fail(api, `"${role}" is no valid role name`, 'Use lower-case letters, digits and dashes');
    if (!clusterRole) fail(api, `the role ${role} names no ClusterRole`, 'Give it the name of one');
  }
  const offered = api.spec.properties?.access?.items?.properties?.role?.enum ?? [];
  for (const role of [...offered, ...standingAccess.map((grant) => grant.role)]) {
    if (!Object.hasOwn(roles, String(role))) fail(api, `the role ${role} is not declared`, 'Add it to roles');
  }
  for (const grant of standingAccess) checkStandingGrant(api, grant);
}

function checkStandingGrant(api: Api, grant: StandingGrant): void {
  refuseUnknownOptions(`A standing grant of ${api.kind}`, grant, ['user', 'group', 'serviceAccount', 'role', 'tiers']);
  if (!readSubject(grant))
    fail(api, 'a standing grant names no single subject', 'Set one of user, group and serviceAccount');
}
