import { ownerOf } from '../../apis/marks.ts';
import { isRecord } from '../../apis/object.ts';
import { RECORD_VERSION } from '../../apis/record.ts';
import { toRbacSubject } from '../../apis/subject.ts';
import { formatTime } from '../../apis/time.ts';
import defaults from '../../berth.config.ts';
import { buildBinding } from '../../engine/access/bindings.ts';
import { ownerGrants, TEAM_ROLES } from '../../engine/access/grants.ts';
import { wantedBindings } from '../../engine/access/wanted.ts';
import { evaluate } from '../../engine/evaluate.ts';
import { Fleet } from '../../engine/fleet.ts';
import { retainedRecord } from '../../engine/lifetime.ts';
import { namespaceOf } from '../../engine/render/acceptance.ts';
import { accessStatusOf } from '../../engine/status/access.ts';
import { installObjects } from '../../install/install.ts';
import { Inventory } from '../../review/inventory.ts';
import { ANYONE } from './admin.ts';
import { manifest, NOW } from './offline.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

export const daysFromNow = (days: number) => formatTime(NOW + days * 86_400_000);

export function binding(id: string, role: string, subjects: object[], metadata = {}) {
  const [name, namespace] = id.split('/').reverse();
  return {
    apiVersion: RBAC,
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name, namespace, ...metadata },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects: subjects.map(toRbacSubject),
  };
}

export const clusterRole = (name: string, rules: object[]) => ({
  apiVersion: RBAC,
  kind: 'ClusterRole',
  metadata: { name },
  rules,
});

const fieldsOf = (value) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, child]) => [`f:${key}`, fieldsOf(child)])) : {};

/**
 * Input for the pure report model, at any size: the objects that the engine makes of some requests. What a review says
 * of a real cluster is tested on a real one.
 */
export class Sample {
  readonly objects = [];
  readonly #fleet: Fleet;
  readonly #platform;

  constructor(platform = defaults) {
    this.#platform = platform;
    this.#fleet = new Fleet(platform, 'cluster', NOW - 40 * 86_400_000);
    const installed = installObjects({ platform, bundle: '' });
    this.add(...installed.filter(({ kind }) => kind.startsWith('ValidatingAdmission')));
    const roles = installed.filter(({ kind }) => kind === 'ClusterRole');
    for (const role of roles.filter(({ aggregationRule }) => aggregationRule)) {
      const labels = role.aggregationRule.clusterRoleSelectors.flatMap(({ matchLabels }) => Object.keys(matchLabels));
      const parts = roles.filter(({ metadata }) => labels.some((label) => metadata.labels?.[label]));
      this.add(
        clusterRole(
          role.metadata.name,
          parts.flatMap(({ rules }) => rules),
        ),
      );
    }
    this.add(clusterRole('cluster-admin', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]));
  }

  add(...objects) {
    for (const object of objects) {
      this.objects.push(object);
      this.#fleet.put(object);
    }
    return this;
  }

  team(name: string, owners: object[] = [{ group: `${name}-leads` }]) {
    const team = manifest('Team', name, { owners, members: ANYONE });
    const owner = ownerOf(team);
    this.#applied(namespaceOf(name, { version: RECORD_VERSION, owner, state: 'active' }), owner);
    const access = this.#bind({ owner, namespace: name, roles: TEAM_ROLES, ...ownerGrants(team, this.#fleet) });
    return this.add({ ...team, status: { access } });
  }

  environment(id: string, spec = {}, { retained = false, ...status } = {}) {
    const [team, name] = id.split('/');
    const request = manifest('Environment', name, spec, team);
    const { inputs, verdict, grants, findings } = evaluate(this.#platform, request, this.#fleet);
    if (verdict.type !== 'accepted') throw new Error(verdict.problem.message);
    const { owner, namespace, composition } = inputs;
    this.#applied(namespaceOf(namespace, retained ? retainedRecord(verdict.record) : verdict.record), owner);
    for (const { object } of verdict.children) this.#applied(object, owner);
    if (retained) return this;
    const access = this.#bind({ owner, namespace, roles: composition.roles, grants });
    const open = findings.filter(({ severity }) => severity !== 'waived');
    return this.add({ ...request, status: { namespace, access, findings: open, ...status } });
  }

  revocation(id: string, subject: object, daysAgo: number, spec = {}) {
    const [team, name] = id.split('/');
    const evidence = {
      subject,
      role: 'developer',
      namespace: `${team}-${name}`,
      request: { kind: 'Environment', team, name },
      cause: 'RemovedFromRequest',
      grantedAt: daysFromNow(-daysAgo - 30.3),
      removedAt: daysFromNow(-daysAgo),
      verifiedAt: daysFromNow(-daysAgo),
      outcome: 'Verified',
      checks: [{ verb: 'list', resource: 'pods', allowed: false }],
      ...spec,
    };
    return this.add(manifest('Revocation', `${team}-${name}-${this.objects.length.toString(16)}`, evidence));
  }

  inventory(objects = this.objects) {
    const inventory = new Inventory('https://kubernetes.example.com', NOW);
    inventory.requestKinds.push(...this.#platform.compositions.map(({ api }) => api));
    for (const object of objects) inventory.put(object);
    return inventory;
  }

  #bind(access) {
    const wanted = { ...access, hosted: false };
    const bindings = wantedBindings(wanted, [], this.#fleet.now);
    for (const each of bindings) this.#applied(buildBinding(wanted.owner, each), wanted.owner);
    return accessStatusOf([], wanted, bindings, this.#fleet.now);
  }

  #applied(object, owner) {
    const { apiVersion, kind, metadata, ...body } = object;
    const fieldsV1 = fieldsOf({ metadata: { labels: metadata.labels, annotations: metadata.annotations }, ...body });
    const managedFields = [{ manager: `berth/${owner.kind.toLowerCase()}`, operation: 'Apply', fieldsV1 }];
    this.add({ ...object, metadata: { ...metadata, managedFields } });
  }
}
