import { LABELS } from '../apis/marks.ts';
import { type KubeObject, nameOf } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { isStricter, POD_SECURITY_ENFORCE } from '../apis/pod-security.ts';
import { higherTier, type Tier } from '../apis/request.ts';
import { type NamedTier, tierLike } from '../apis/tiers.ts';
import { some } from '../output/text.ts';
import { type Decision, type Drafted, decisionsOn, type Survey } from './survey.ts';
import { containersOf, type PodSpec, podSpecOf } from './usage.ts';

const TRACKED =
  /^(meta\.helm\.sh\/release-name|argocd\.argoproj\.io\/(tracking-id|instance)|(kustomize|helm)\.toolkit\.fluxcd\.io\/name)$/;

/** Reports how adoption changes the namespace's labels, and any other tool that manages the namespace. */
export function labelDecisions({ metadata }: KubeObject, rendered: Readonly<Record<string, string>>): Decision[] {
  const { labels = {}, annotations = {} } = metadata;
  const overwritten = Object.entries({ ...rendered, [LABELS.managedBy]: 'berth' })
    .filter(([key, value]) => key !== POD_SECURITY_ENFORCE && (labels[key] ?? value) !== value)
    .map(([key, value]) => `The label ${key}=${labels[key]} will be overwritten with ${value}.`);
  const added = Object.entries(rendered).filter(([key]) => key !== POD_SECURITY_ENFORCE && !(key in labels));
  const list = [...added.map(([key, value]) => `${key}=${value}`), "Berth's own"].join(', ');
  const manager = labels[LABELS.managedBy] === undefined ? undefined : LABELS.managedBy;
  const tracker = Object.keys({ ...labels, ...annotations }).find((key) => TRACKED.test(key)) ?? manager;
  return decisionsOn('labels', [
    ...overwritten,
    `These labels are added, and other namespaces' network policies may select by them: ${list}.`,
    tracker &&
      `Another tool manages this namespace (see ${tracker}). Have it let go without deleting the namespace, or it may undo Berth's labels or prune it.`,
  ]);
}

/** Keeps the namespace's current level if that is strict. `rendered` is the level that the platform would set. */
export function draftPodSecurity(
  { namespace, consumers }: Survey,
  rendered: string | undefined,
  offered: boolean,
): Drafted<string | undefined> {
  const { name, labels = {} } = namespace.metadata;
  const today = labels[POD_SECURITY_ENFORCE];
  if (today === 'restricted' || isStricter(today, rendered)) {
    const message = `Pod Security enforces ${today} today, and adoption keeps that level.`;
    return { value: offered ? today : undefined, decisions: [{ topic: 'labels', message }] };
  }
  if (!isStricter(rendered, today)) return { value: undefined, decisions: [] };

  const breaking = consumers.filter((object) => reachesHost(podSpecOf(object) ?? {})).map(nameOf);
  // Without a label nobody chose the current level, so ask only if some pod clearly breaks the new one.
  const mustChoose = offered && (today !== undefined || breaking.length > 0);
  const message = [
    `Pod Security will enforce ${rendered}, where it enforces ${today ?? "the cluster's default"} today.`,
    'Pods that break it keep running, but cannot be made again.',
    ...(breaking.length > 0 ? [`These reach into their node: ${some(breaking)}.`] : []),
    ...(mustChoose ? [`To accept that, write ${rendered}.`] : []),
    'This lists such pods, and changes nothing:',
  ].join(' ');
  const command = `kubectl label --dry-run=server --overwrite namespace ${name} ${POD_SECURITY_ENFORCE}=${rendered}`;
  const undecided = mustChoose ? 'spec.podSecurity' : undefined;
  return { value: undefined, decisions: [{ topic: 'labels', message, command, undecided }] };
}

/** The usual ways of breaking the baseline level. The API server's dry run finds the rest. */
function reachesHost(pod: PodSpec): boolean {
  return (
    ['hostNetwork', 'hostPID', 'hostIPC'].some((field) => valueAt(pod, [field])) ||
    pod.volumes?.some(({ hostPath }) => hostPath) ||
    containersOf(pod).some(
      ({ securityContext, ports = [] }) => securityContext?.privileged || ports.some(({ hostPort }) => hostPort),
    )
  );
}

const TIER_LABEL = /(^|[/._-])(env|environment|stage|tier)([._-](name|type))?$/i;

// The preview tier is never suggested, since a preview is deleted with its data.
const WORDS: readonly (readonly [Tier, RegExp])[] = [
  ['production', /(?<!(non|pre)[._-])(?<![a-z])(prod|production|prd|live)(?![a-z])/i],
  ['staging', /(?<![a-z])(staging|stage|stg|uat|pre[._-]?prod(uction)?)(?![a-z])/i],
];

/** The tier that was chosen, or else the highest that the namespace's labels or name suggest. */
export function draftTier(
  { metadata: { name, labels = {} } }: KubeObject,
  tiers: readonly NamedTier[],
  chosen: NamedTier | undefined,
): Drafted<NamedTier> {
  const clues = [
    ...Object.entries(labels)
      .filter(([key]) => TIER_LABEL.test(key))
      .map(([key, text]) => ({ text, source: `The label ${key}=${text}` })),
    { text: name, source: "The namespace's name" },
  ];
  const [found] = WORDS.flatMap(([tier, words]) =>
    clues.filter(({ text }) => words.test(text)).map(({ source }) => ({ tier, source })),
  );
  const value = chosen ?? tierLike(tiers, found?.tier);
  const say = (message: string): Drafted<NamedTier> => ({ value, decisions: [{ topic: 'tier', message }] });
  if (!chosen) {
    return say(
      found
        ? `${found.source} suggests ${value.name}, so that is drafted. To draft another, pass --tier.`
        : `Nothing marks this namespace as production or staging, so ${value.name} is drafted. To draft another, pass --tier.`,
    );
  }
  return found && higherTier(chosen.like, found.tier) !== chosen.like
    ? say(`${found.source} suggests ${found.tier}, whose rules will not protect it as ${chosen.name}.`)
    : { value, decisions: [] };
}
