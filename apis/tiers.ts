import { isDnsLabel } from './names.ts';
import { PlatformError, refuseUnknownOptions } from './platform-error.ts';
import { DEFAULT_TIER, TIERS, type Tier } from './request.ts';
import type { Schema } from './schema.ts';

/** A tier as a platform names it. Rules and compositions see the shipped tier that it is `like`. */
export interface NamedTier {
  readonly name: string;
  readonly like: Tier;
}

/** A shipped tier needs no `like`. */
export type TierProps = NamedTier | { readonly name: Tier; readonly like?: undefined };

export const SHIPPED_TIERS: readonly NamedTier[] = TIERS.map((name) => ({ name, like: name }));

/** A shipped name keeps its meaning where the platform does not list it, since a stored request may still have it. */
export function tierNamed(tiers: readonly NamedTier[], name: unknown): NamedTier | undefined {
  return tiers.find((tier) => tier.name === name) ?? SHIPPED_TIERS.find((tier) => tier.name === name);
}

/** The first tier that is like `like`, or else the first that is stricter. */
export function tierLike(tiers: readonly NamedTier[], like: Tier = DEFAULT_TIER): NamedTier {
  const candidates = TIERS.slice(TIERS.indexOf(like)).flatMap((each) => tiers.filter((tier) => tier.like === each));
  return candidates[0] ?? tiers.at(-1) ?? { name: like, like };
}

export function checkedTiers(props: readonly TierProps[]): NamedTier[] {
  const fail = (mistake: string, remedy: string): never => {
    throw new PlatformError('definePlatform', mistake, remedy);
  };
  const example = "{ name: 'pci', like: 'production' }";
  if (!Array.isArray(props) || props.length === 0) fail('tiers lists no tier', `Write [${example}], or leave it out`);
  return props.map((tier: TierProps, index) => {
    if (typeof tier?.name !== 'string' || !isDnsLabel(tier.name))
      fail(`tiers[${index}] has no valid name`, `Write one such as ${example}, in lower case`);
    refuseUnknownOptions(`Tier ${tier.name}`, tier, ['name', 'like']);
    const shipped = TIERS.find((name) => name === tier.name);
    const like = TIERS.find((name) => name === (tier.like ?? shipped));
    if (shipped && like !== shipped) fail(`the tier ${shipped} cannot be like another`, 'Give it another name');
    if (props.findIndex(({ name }) => name === tier.name) !== index)
      fail(`the tier ${tier.name} is listed twice`, 'Keep one');
    return {
      name: tier.name,
      like: like ?? fail(`the tier ${tier.name} is like no shipped tier`, `Set like to one of ${TIERS.join(', ')}`),
    };
  });
}

/** A kind's `spec.tier` in the platform's names. A shipped name there stands for every tier that is like it. */
export function tierField(kind: string, declared: Schema, tiers: readonly NamedTier[]): Schema {
  const listed = (declared.enum ?? []).map(String);
  const unknown = [...listed, declared.default].filter((name) => name !== undefined && !tierNamed(tiers, name));
  const allowed = tiers.filter(({ name, like }) => listed.includes(name) || listed.includes(like));
  if (unknown.length > 0 || allowed.length === 0) {
    const what =
      unknown.length > 0
        ? `${[...new Set(unknown)].join(', ')}, which Berth does not know`
        : "none of the platform's tiers";
    const remedy = `Use fields.tier, or an enum from ${tiers.map(({ name }) => name).join(', ')}, or add to the platform's tiers`;
    throw new PlatformError(`API ${kind}`, `spec.tier allows ${what}`, remedy);
  }
  if (tiers === SHIPPED_TIERS) return declared;
  const named = tierNamed(tiers, declared.default);
  const fallback = named && (allowed.includes(named) ? named : tierLike(allowed, named.like));
  return { ...declared, enum: allowed.map(({ name }) => name), ...(fallback && { default: fallback.name }) };
}
