import { LABELS } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import type { Decision } from './decision.ts';

const ENFORCE = 'pod-security.kubernetes.io/enforce';
const LEVELS = ['privileged', 'baseline', 'restricted'];
const TRACKED =
  /^(meta\.helm\.sh\/release-name|argocd\.argoproj\.io\/(tracking-id|instance)|(kustomize|helm)\.toolkit\.fluxcd\.io\/name)$/;

/** What adoption does to the namespace's own labels, and who else believes that the namespace is theirs. */
export function labelDecisions({ metadata }: KubeObject, rendered: Readonly<Record<string, string>>): Decision[] {
  const { name, labels = {}, annotations = {} } = metadata;
  const decisions = Object.entries({ ...rendered, [LABELS.managedBy]: 'berth' })
    .filter(([key, value]) => key !== ENFORCE && (labels[key] ?? value) !== value)
    .map(
      ([key, value]): Decision => ({
        topic: 'labels',
        message: `The label ${key}=${labels[key]} will be overwritten with ${value}.`,
      }),
    );

  const [before = 'privileged', after = before] = [labels[ENFORCE], rendered[ENFORCE]];
  const change = `Pod Security will enforce ${after}, where it enforces ${labels[ENFORCE] ?? "the cluster's default"} today.`;
  if (LEVELS.indexOf(after) > LEVELS.indexOf(before)) {
    decisions.push({
      topic: 'labels',
      message: `${change} Pods that break it keep running, but cannot be made again. This lists them, and changes nothing:`,
      command: `kubectl label --dry-run=server --overwrite namespace ${name} ${ENFORCE}=${after}`,
    });
  } else if (after !== before) {
    decisions.push({
      topic: 'labels',
      message: `${change} That is looser. Only the platform's labels can keep it strict.`,
    });
  }

  const tracker = Object.keys({ ...labels, ...annotations }).find((key) => TRACKED.test(key));
  const manager = labels[LABELS.managedBy] === undefined ? undefined : LABELS.managedBy;
  if (tracker ?? manager) {
    const message = `Another tool manages this namespace (see ${tracker ?? manager}). Have it let go without deleting the namespace, or it may undo Berth's labels or prune it.`;
    decisions.push({ topic: 'labels', message });
  }
  return decisions;
}
