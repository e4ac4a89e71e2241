import { isDeepStrictEqual } from 'node:util';
import { BUILTIN_KINDS } from '../apis/builtin-kinds.ts';
import type { Cluster, Clusters } from '../apis/cluster.ts';
import type { Kind } from '../apis/kind.ts';
import { isDnsLabel } from '../apis/names.ts';
import { isRecord, type Resource } from '../apis/object.ts';
import { PlatformError, refuseUnknownOptions } from '../apis/platform-error.ts';
import { typeOf } from '../apis/resources.ts';
import { DEFAULT_RETENTION_DAYS } from '../apis/revocation.ts';
import { checkedTiers, type NamedTier, SHIPPED_TIERS, type TierProps, tierField, tierNamed } from '../apis/tiers.ts';
import { Validator } from '../apis/validate.ts';
import type { Composition } from '../compositions/define-composition.ts';
import { type Place, placeKey } from '../compositions/elsewhere.ts';
import { UsageError } from '../output/errors.ts';
import { deepFreeze } from './deadline.ts';
import { defineRule, type Rule } from './rules/define-rule.ts';
import { WORKLOAD_RULES } from './workloads/rules.ts';

export interface PlatformProps {
  /** A platform to start from, such as the default one: `import defaults from 'berth/platform'`. */
  readonly extends?: Platform;
  /** The request kinds to serve. A composition replaces the base platform's composition of the same kind. */
  readonly compositions?: readonly Composition[];
  /** A rule replaces the base platform's rule of the same name. */
  readonly rules?: readonly Rule[];
  /** The base's rules and kinds to leave out, by name. */
  readonly drop?: readonly string[];
  /** The company's own tiers, in the order of a rollout. They replace the shipped ones. */
  readonly tiers?: readonly TierProps[];
  /** The clusters that it runs on, each with the values that renders and rules get as `cluster`. */
  readonly clusters?: Clusters;
  /** @default 400 */
  readonly revocationRetentionDays?: number;
}

/** Everything that the engine and the controller know about what can be asked for. */
export interface Platform {
  readonly compositions: readonly Composition[];
  readonly rules: readonly Rule[];
  /** The request kinds, then Berth's own. */
  readonly kinds: readonly Kind[];
  readonly tiers: readonly NamedTier[];
  readonly clusters: Clusters;
  /** The one that is being served. Of several, `onCluster` chooses it. */
  readonly cluster: Cluster | undefined;
  readonly revocationRetentionDays: number;
  readonly validator: Validator;
}

export function definePlatform(props: PlatformProps): Platform {
  refuseUnknownOptions('definePlatform', props, [
    'extends',
    'compositions',
    'rules',
    'drop',
    'tiers',
    'clusters',
    'revocationRetentionDays',
  ]);
  const { extends: base, drop = [] } = props;
  if (base !== undefined && !isPlatform(base))
    fail('extends is no platform', "Use the default export of 'berth/platform'");
  if (props.compositions?.some((composition) => !composition?.api)) {
    fail('an entry of compositions is no composition', 'List results of defineComposition, and call environment()');
  }
  if (props.rules?.some((rule) => typeof rule !== 'object')) {
    fail('an entry of rules is no rule', 'List results of defineRule, and call a shipped rule, as in budget()');
  }
  const tiers = props.tiers ? checkedTiers(props.tiers) : (base?.tiers ?? SHIPPED_TIERS);
  const declared = merge(base?.compositions, props.compositions, ({ api }) => api.kind, drop);
  const moved = base?.compositions.find(
    ({ api }) =>
      !drop.includes(api.kind) &&
      declared.some((each) => each.api.kind === api.kind && each.api.apiVersion !== api.apiVersion),
  );
  if (moved)
    fail(
      `${moved.api.kind} would replace the kind in ${moved.api.apiVersion}, whose CRD would go`,
      `Give yours another name, or write drop: ['${moved.api.kind}']`,
    );
  const compositions = declared.map((composition) => withTiers(composition, tiers));
  const rules = merge(base?.rules ?? WORKLOAD_RULES, props.rules?.map(defineRule), ({ name }) => name, drop);
  const kinds = [...compositions.map(({ api }) => api), ...BUILTIN_KINDS];
  const revocationRetentionDays =
    props.revocationRetentionDays ?? base?.revocationRetentionDays ?? DEFAULT_RETENTION_DAYS;
  const clusters = props.clusters === undefined ? (base?.clusters ?? {}) : checkedClusters(props.clusters);
  const platform: Platform = {
    compositions,
    rules,
    kinds,
    tiers,
    clusters,
    cluster: undefined,
    revocationRetentionDays,
    validator: new Validator(),
  };
  checkPlatform(platform, props);
  const [name = 'default', other] = Object.keys(clusters);
  return other ? platform : { ...platform, cluster: deepFreeze({ ...clusters[name], name }) };
}

function checkedClusters(clusters: Clusters): Clusters {
  const example = "Write clusters: { eu: { region: 'eu-west' } }";
  if (!isRecord(clusters) || !Object.values(clusters).every(isRecord))
    fail('clusters is no map of names to values', example);
  for (const [name, values] of Object.entries(clusters)) {
    if (!isDnsLabel(name))
      fail(`"${name}" is no valid name for a cluster`, 'Use lower-case letters, digits and dashes');
    if ('name' in values)
      fail(`the cluster ${name} has a value called name, which is its key`, 'Call it something else');
  }
  const copy: Clusters = JSON.parse(JSON.stringify(clusters));
  return isDeepStrictEqual(copy, clusters)
    ? copy
    : fail('a value in clusters is no JSON', 'Use strings, numbers, booleans, lists and maps');
}

/** The platform as it is on one cluster. Of several, none is guessed. */
export function onCluster(platform: Platform, name: string | undefined): Platform {
  if (platform.cluster && (name ?? platform.cluster.name) === platform.cluster.name) return platform;
  const names = Object.keys(platform.clusters);
  if (name !== undefined && names.includes(name))
    return { ...platform, cluster: deepFreeze({ ...platform.clusters[name], name }) };
  if (names.length === 0) throw new UsageError(`This platform has no clusters, so it has none named ${name}.`);
  const fault = name === undefined ? 'This platform has several clusters' : `This platform has no cluster ${name}`;
  throw new UsageError(`${fault}. Pass --cluster with one of ${names.join(', ')}.`);
}

/** The name under which the install knows its cluster. A platform without `clusters` gives none. */
export const clusterNameOf = ({ clusters, cluster }: Platform): string | undefined =>
  Object.keys(clusters).length > 0 ? cluster?.name : undefined;

export function isPlatform(value: unknown): value is Platform {
  return typeof value === 'object' && value !== null && 'validator' in value && 'compositions' in value;
}

export function compositionFor({ compositions }: Platform, kind: string): Composition | undefined {
  return compositions.find(({ api }) => api.kind === kind);
}

/** Every type that the platform's compositions create or once created, each once. */
export function childResources({ compositions }: Platform): Resource[] {
  const resources = compositions.flatMap(({ creates, retired }) => [...creates, ...retired]);
  return [...new Map(resources.map((resource) => [typeOf(resource), resource])).values()];
}

/** Every place outside the requests' namespaces where the platform creates objects or once did, each once. */
export function placesElsewhere({ compositions }: Platform): Place[] {
  const places = compositions.flatMap(({ createsElsewhere, retiredElsewhere }) => [
    ...createsElsewhere,
    ...retiredElsewhere,
  ]);
  return [...new Map(places.map((place) => [placeKey(place), place])).values()];
}

function withTiers(composition: Composition, tiers: readonly NamedTier[]): Composition {
  const { api, standingAccess } = composition;
  const unknown = standingAccess.flatMap((grant) => grant.tiers ?? []).find((name) => !tierNamed(tiers, name));
  if (unknown) {
    const remedy = `Use ${tiers.map(({ name }) => name).join(', ')}`;
    throw new PlatformError(`Composition of ${api.kind}`, `a standing grant names the tier ${unknown}`, remedy);
  }
  const { properties } = api.spec;
  const declaredTier = api.declaredTier ?? properties?.tier;
  const tier = declaredTier && tierField(api.kind, declaredTier, tiers);
  if (!tier || tier === properties?.tier) return composition;
  return { ...composition, api: { ...api, declaredTier, spec: { ...api.spec, properties: { ...properties, tier } } } };
}

function fail(mistake: string, remedy: string): never {
  throw new PlatformError('definePlatform', mistake, remedy);
}

function repeated(names: readonly string[]): string | undefined {
  return names.find((name, index) => names.indexOf(name) !== index);
}

function merge<T>(
  base: readonly T[] = [],
  own: readonly T[] = [],
  nameOf: (item: T) => string,
  drop: readonly string[],
): T[] {
  const twice = repeated(own.map(nameOf));
  if (twice) fail(`${twice} is listed twice`, 'Keep one');
  const kept = base.filter((item) => !drop.includes(nameOf(item)));
  return [...new Map([...kept, ...own].map((item) => [nameOf(item), item])).values()];
}

function checkPlatform(platform: Platform, { extends: base, drop = [] }: PlatformProps): void {
  const droppable = [
    ...(base?.rules ?? WORKLOAD_RULES).map(({ name }) => name),
    ...(base?.compositions.map(({ api }) => api.kind) ?? []),
  ];
  const unknown = drop.find((name) => !droppable.includes(name));
  if (unknown) fail(`drop names ${unknown}, which the base platform does not have`, `It has: ${droppable.join(', ')}`);
  if (platform.compositions.length === 0) fail('there is no composition', 'Add one, or extend the default platform');
  if (!(platform.revocationRetentionDays > 0)) fail('revocationRetentionDays is not above 0', 'Give a number of days');

  const names = platform.kinds.flatMap(({ kind, plural, shortNames = [] }) => [
    ...new Set([kind.toLowerCase(), plural, ...shortNames]),
  ]);
  const clash = repeated(names);
  if (clash) fail(`two kinds go by the name ${clash}`, 'Rename one of them');
  for (const { name, kinds = [] } of platform.rules) {
    const missing = kinds.find((kind) => !compositionFor(platform, kind));
    if (missing) fail(`the rule ${name} judges ${missing}, which is no kind of this platform`, 'Fix its kinds');
  }
  const systems = new Set(platform.compositions.flatMap(({ outsideSystems }) => outsideSystems));
  const shared = repeated([...systems].map(({ name }) => name));
  if (shared) fail(`two outside systems are named ${shared}`, 'Rename one of them');
}
