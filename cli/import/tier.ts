import type { KubeObject } from '../../apis/object.ts';
import { DEFAULT_TIER, higherTier, type Tier } from '../../apis/request.ts';
import type { Drafted } from './decision.ts';

const TIER_LABEL = /(^|[/._-])(env|environment|stage|tier)([._-](name|type))?$/i;

// Nothing suggests a preview, since a preview is deleted with its data.
const WORDS: readonly (readonly [Tier, RegExp])[] = [
  ['production', /(?<!(non|pre)[._-])(?<![a-z])(prod|production|prd|live)(?![a-z])/i],
  ['staging', /(?<![a-z])(staging|stage|stg|uat|pre[._-]?prod(uction)?)(?![a-z])/i],
];

/** The tier that was chosen, or else the highest that the namespace's labels or name suggest. */
export function draftTier({ metadata: { name, labels = {} } }: KubeObject, chosen: Tier | undefined): Drafted<Tier> {
  const clues = [
    ...Object.entries(labels)
      .filter(([key]) => TIER_LABEL.test(key))
      .map(([key, text]) => ({ text, source: `The label ${key}=${text}` })),
    { text: name, source: "The namespace's name" },
  ];
  const [found] = WORDS.flatMap(([tier, words]) =>
    clues.filter(({ text }) => words.test(text)).map(({ source }) => ({ tier, source })),
  );
  const value = chosen ?? found?.tier ?? DEFAULT_TIER;
  const say = (message: string): Drafted<Tier> => ({ value, decisions: [{ topic: 'tier', message }] });
  if (!chosen) {
    return say(
      found
        ? `${found.source} suggests ${value}, so that is drafted. To draft another, pass --tier.`
        : `Nothing marks this namespace as production or staging, so ${value} is drafted. To draft another, pass --tier.`,
    );
  }
  return found && higherTier(chosen, found.tier) !== chosen
    ? say(`${found.source} suggests ${found.tier}, whose rules will not protect it as ${chosen}.`)
    : { value, decisions: [] };
}
