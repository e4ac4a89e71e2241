import { LABELS } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { POD_SECURITY_ENFORCE } from '../../apis/pod-security.ts';
import type { Decision } from './decision.ts';

const TRACKED =
  /^(meta\.helm\.sh\/release-name|argocd\.argoproj\.io\/(tracking-id|instance)|(kustomize|helm)\.toolkit\.fluxcd\.io\/name)$/;

/** What adoption does to the namespace's own labels, and who else believes that the namespace is theirs. */
export function labelDecisions({ metadata }: KubeObject, rendered: Readonly<Record<string, string>>): Decision[] {
  const { labels = {}, annotations = {} } = metadata;
  const decisions = Object.entries({ ...rendered, [LABELS.managedBy]: 'berth' })
    .filter(([key, value]) => key !== POD_SECURITY_ENFORCE && (labels[key] ?? value) !== value)
    .map(
      ([key, value]): Decision => ({
        topic: 'labels',
        message: `The label ${key}=${labels[key]} will be overwritten with ${value}.`,
      }),
    );

  const added = Object.entries(rendered).filter(([key]) => key !== POD_SECURITY_ENFORCE && !(key in labels));
  const list = [...added.map(([key, value]) => `${key}=${value}`), "Berth's own"].join(', ');
  decisions.push({
    topic: 'labels',
    message: `These labels are added, and other namespaces' network policies may select by them: ${list}.`,
  });

  const tracker = Object.keys({ ...labels, ...annotations }).find((key) => TRACKED.test(key));
  const manager = labels[LABELS.managedBy] === undefined ? undefined : LABELS.managedBy;
  if (tracker ?? manager) {
    const message = `Another tool manages this namespace (see ${tracker ?? manager}). Have it let go without deleting the namespace, or it may undo Berth's labels or prune it.`;
    decisions.push({ topic: 'labels', message });
  }
  return decisions;
}
