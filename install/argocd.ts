import { groupOf, type KubeObject } from '../apis/object.ts';
import type { Platform } from '../engine/platform.ts';

// Argo CD runs these in Lua 5.1 without the string library. An expired request is Healthy rather than Suspended,
// which would hold up the later waves of a sync for ever.
const BY_CONDITIONS = `local status = obj.status or {}
if obj.metadata.deletionTimestamp == nil and status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for Berth to act on this generation." }
end
local holds = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" then holds[condition.type] = condition end
end
if holds.Stalled then
  return { status = "Degraded", message = holds.Stalled.reason .. ": " .. holds.Stalled.message }
end
if holds.Reconciling then
  return { status = "Progressing", message = holds.Reconciling.reason .. ": " .. holds.Reconciling.message }
end
local settled = holds.Ready or holds.Expired
if settled and obj.metadata.deletionTimestamp == nil then
  return { status = "Healthy", message = settled.message }
end
return { status = "Progressing", message = "Waiting for Berth." }
`;

const ONCE_STORED = 'return { status = "Healthy", message = "Stored." }\n';

/** The part of Argo CD's own ConfigMap that teaches it the health of every kind of a platform. */
export function argoCdHealth({ kinds }: Platform): KubeObject {
  const checks = kinds.map(({ apiVersion, kind, status }) => [
    `resource.customizations.health.${groupOf(apiVersion)}_${kind}`,
    status ? BY_CONDITIONS : ONCE_STORED,
  ]);
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'argocd-cm', namespace: 'argocd' },
    data: Object.fromEntries(checks),
  };
}
