/** What a platform is written with. */

export type { Cluster } from './apis/cluster.ts';
export { type Api, defineApi } from './apis/define-api.ts';
export type { EnvironmentSpec } from './apis/environment.ts';
export type { KubeObject } from './apis/object.ts';
export { parseQuantity } from './apis/quantity.ts';
export { type CommonSpec, fields, type Request, type Tier } from './apis/request.ts';
export type { Schema } from './apis/schema.ts';
export type { Subject } from './apis/subject.ts';
export { parseDuration, parseTime } from './apis/time.ts';
export {
  type Composition,
  defineComposition,
  type Observed,
  type RenderContext,
} from './compositions/define-composition.ts';
export { environment } from './compositions/environment/environment.ts';
export { inNamespace, type NamedPeer } from './compositions/environment/network.ts';
export type { EnvironmentOptions } from './compositions/environment/options.ts';
export { DEFAULT_SIZES, type Size } from './compositions/environment/sizes.ts';
export { readiness, yieldField } from './compositions/hints.ts';
export { include } from './compositions/include.ts';
export {
  CredentialsRefused,
  defineOutsideSystem,
  type Found,
  type OutsideAccess,
  type OutsideCall,
  type OutsideSystem,
} from './compositions/outside.ts';
export { refuse } from './compositions/refusal.ts';
export { SHIPPED_ROLES } from './compositions/roles.ts';
export { definePlatform, type Platform } from './engine/platform.ts';
export {
  defineRule,
  type GrantContext,
  type Objection,
  type RequestContext,
  type Rule,
} from './engine/rules/define-rule.ts';
export type { Finding } from './engine/rules/findings.ts';
export {
  devices,
  externalIps,
  hosts,
  nodeName,
  priorityClasses,
  storageClasses,
  tolerations,
} from './engine/workloads/rules.ts';
export { budget } from './policies/budget.ts';
export { fences } from './policies/fences.ts';
export { previewCleanup } from './policies/preview-cleanup.ts';
export { productionNetwork } from './policies/production-network.ts';
export { productionRetention } from './policies/production-retention.ts';
export { productionWriteAccess } from './policies/production-write-access.ts';
export { teamMembers } from './policies/team-members.ts';
export { tierDowngrade } from './policies/tier-downgrade.ts';
