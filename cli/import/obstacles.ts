import { RBAC_PREFIX } from '../../apis/marks.ts';
import { type KubeObject, nameOf } from '../../apis/object.ts';
import { childKey } from '../../engine/child.ts';
import { some } from '../output/text.ts';
import type { Decision } from './decision.ts';
import type { Survey } from './survey.ts';

/** What will keep the request from becoming Ready, since adoption takes nothing over. */
export function obstacleDecisions(
  { namespace, bindings, policies, limits }: Survey,
  rendered: readonly KubeObject[],
): Decision[] {
  const { name, ownerReferences = [] } = namespace.metadata;
  const keys = new Set(rendered.map(childKey));
  const owners = some(ownerReferences.map((owner) => `${owner.kind}/${owner.name}`));
  const owned: Decision = {
    topic: 'adoption',
    message: `The namespace has an ownerReference to ${owners}, and would be deleted with its owner. Adoption waits until the reference is gone. Have whatever set it let go, then remove it:`,
    command: `kubectl patch namespace ${name} --type=merge -p '{"metadata":{"ownerReferences":null}}'`,
  };
  const messages = [
    ...bindings
      .filter(({ metadata }) => metadata.name.startsWith(RBAC_PREFIX))
      .map(
        (binding) =>
          `${nameOf(binding)} has a name under ${RBAC_PREFIX}, which Berth keeps for its own. Adoption waits until it is gone. Copy it to another name, then delete it.`,
      ),
    ...[...policies, ...limits]
      .filter((object) => keys.has(childKey(object)))
      .map(
        (object) =>
          `${nameOf(object)} has a name that Berth uses. It is never taken over, so the request stalls with FieldConflict when it needs that name. Copy it to another name, then delete it.`,
      ),
  ];
  return [...(owners ? [owned] : []), ...messages.map((message): Decision => ({ topic: 'adoption', message }))];
}
