import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { RBAC_PREFIX } from '../apis/marks.ts';
import {
  AUTOSCALERS,
  CLUSTER_ROLE_BINDINGS,
  CLUSTER_ROLES,
  isA,
  NAMESPACES,
  SEALED,
  SECRETS,
} from '../apis/resources.ts';
import { childResources, type Platform } from '../engine/platform.ts';
import { CONTENTS } from './reviewed.ts';
import { allow, byGroup, READ } from './rules.ts';

/** A read-only role for `berth review`, `berth plan` and `berth import`. It is bound to nobody, and reads no Secret. */
export class Reviewer extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    const children = childResources(platform).filter((resource) => !isA(SECRETS, resource));
    const readable = [...platform.kinds, NAMESPACES, CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS, ...SEALED, ...children];
    new k8s.KubeClusterRole(this, 'role', {
      metadata: { name: `${RBAC_PREFIX}reviewer` },
      rules: [...allow(READ, byGroup(readable)), ...allow(['list'], byGroup([...CONTENTS, AUTOSCALERS]))],
    });
  }
}
