import type { Chart } from 'cdk8s';
import type { Api } from '../apis/define-api.ts';
import { isDnsLabel } from '../apis/names.ts';
import type { NamedPeers } from '../apis/network-policy.ts';
import type { Resource } from '../apis/object.ts';
import { PlatformError, refuseUnknownOptions } from '../apis/platform-error.ts';
import type { RbacRule } from '../apis/rbac.ts';
import type { Tier } from '../apis/request.ts';
import { TIERS } from '../apis/request.ts';
import { isA, NAMESPACES, resourceNamed, SECRETS, typeOf } from '../apis/resources.ts';
import { isKnownClusterScoped } from '../apis/scope.ts';
import { readSubject, type Subject } from '../apis/subject.ts';
import type { OutsideSystem, ProvisionProps } from './outside.ts';
import type { SecretReferences } from './secrets.ts';

export interface RenderContext<Spec> {
  /** Valid, with its defaults filled in. */
  readonly spec: Spec;
  readonly name: string;
  readonly team: { readonly name: string; readonly labels: Readonly<Record<string, string>> };
  /** The namespace that the request owns or lives in. The chart puts objects there. */
  readonly namespace: string;
  /** The request's own tier, or its host's. */
  readonly tier: Tier;
  readonly secrets: SecretReferences;
  /** Asks for the request's resource on an outside system, and a Secret with its credentials. */
  provision(system: OutsideSystem, props: ProvisionProps): void;
}

export interface RenderResult {
  /** Reported in `status.outputs`. */
  readonly outputs?: Readonly<Record<string, string>>;
}

/** Access that the platform grants in every request. Rules do not judge it; a Lockout still removes it. */
export interface StandingGrant extends Subject {
  readonly role: string;
  /** @default every tier */
  readonly tiers?: readonly Tier[];
}

export interface CompositionProps<Spec> {
  /** The types that it may render, as `apps/v1/Deployment`, or spelt out where the plural is irregular. */
  readonly creates: readonly (string | Resource)[];
  /** Types that it once created. Berth keeps the right to prune them. */
  readonly retired?: readonly (string | Resource)[];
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
export interface Composition<Spec = unknown> extends Required<Omit<CompositionProps<Spec>, 'creates' | 'retired'>> {
  readonly api: Api<Spec>;
  readonly creates: readonly Resource[];
  readonly retired: readonly Resource[];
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
    retired: toResources(props.retired ?? []),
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

function checkTypes({ api, creates, retired }: Composition): void {
  for (const resource of [...creates, ...retired]) {
    if (!/^([a-z0-9.-]+\/)?v\w+\/[A-Z]\w*$/.test(typeOf(resource))) {
      fail(api, `"${resource.kind}" is not a full type`, 'Write it as apps/v1/Deployment or v1/Service');
    }
    if (isKnownClusterScoped(resource)) {
      fail(api, `${resource.kind} is cluster-wide`, 'Install it beside Berth; a request reaches only its namespace');
    }
  }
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
  const unknown = grant.tiers?.find((tier) => !TIERS.includes(tier));
  if (unknown) fail(api, `a standing grant names the tier ${unknown}`, `Use ${TIERS.join(', ')}`);
}
