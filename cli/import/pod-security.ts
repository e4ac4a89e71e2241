import { nameOf } from '../../apis/object.ts';
import { valueAt } from '../../apis/path.ts';
import { isStricter, POD_SECURITY_ENFORCE } from '../../apis/pod-security.ts';
import { some } from '../output/text.ts';
import type { Decision, Drafted } from './decision.ts';
import type { Survey } from './survey.ts';
import { type PodSpec, podSpecOf } from './usage.ts';

/** Asks for a strict level that the namespace has today. `rendered` is the level that the platform alone would set. */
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
  // With no label, nobody chose the level of today, so only pods that plainly break the new one call for a choice.
  const mustChoose = offered && (today !== undefined || breaking.length > 0);
  const message = [
    `Pod Security will enforce ${rendered}, where it enforces ${today ?? "the cluster's default"} today.`,
    'Pods that break it keep running, but cannot be made again.',
    ...(breaking.length > 0 ? [`These reach into their node: ${some(breaking)}.`] : []),
    ...(mustChoose ? [`To accept that, write ${rendered}.`] : []),
    'This lists such pods, and changes nothing:',
  ].join(' ');
  const decision: Decision = {
    topic: 'labels',
    message,
    command: `kubectl label --dry-run=server --overwrite namespace ${name} ${POD_SECURITY_ENFORCE}=${rendered}`,
    undecided: mustChoose ? 'spec.podSecurity' : undefined,
  };
  return { value: undefined, decisions: [decision] };
}

/** The usual ways of breaking the baseline level. The API server's dry run finds the rest. */
function reachesHost(pod: PodSpec): boolean {
  const { containers = [], initContainers = [], volumes = [] } = pod;
  return (
    ['hostNetwork', 'hostPID', 'hostIPC'].some((field) => valueAt(pod, [field])) ||
    volumes.some(({ hostPath }) => hostPath) ||
    [...containers, ...initContainers].some(
      ({ securityContext, ports = [] }) => securityContext?.privileged || ports.some(({ hostPort }) => hostPort),
    )
  );
}
