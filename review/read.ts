import { isAsInstalled } from '../apis/guard.ts';
import { MANAGED } from '../apis/marks.ts';
import { type KubeObject, nameOf, type Resource } from '../apis/object.ts';
import * as kinds from '../apis/resources.ts';
import { TOKEN_TYPE } from '../apis/resources.ts';
import { TEAMS } from '../apis/team.ts';
import { type AdmissionSpec, compileAdmission, WORKLOAD_POLICY } from '../engine/workloads/policy.ts';
import { installedKinds } from '../install/installed.ts';
import { CONTENTS } from '../install/reviewed.ts';
import { Discovery } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import { forEach, type Listing, type Session } from '../kube/listing.ts';
import { notInstalled } from '../output/errors.ts';
import type { Audit } from './audit-log.ts';
import { Inventory } from './inventory.ts';
import { namespacesToOpen } from './model/build.ts';
import { Focus } from './model/focus.ts';
import type { Scope } from './report.ts';
import { isJudged } from './workloads.ts';

/** The review fails if it cannot list one of these, since it would then be wrong and not just incomplete. */
const ESSENTIAL = [
  kinds.NAMESPACES,
  kinds.CLUSTER_ROLES,
  kinds.CLUSTER_ROLE_BINDINGS,
  kinds.ROLES,
  kinds.ROLE_BINDINGS,
  kinds.NETWORK_POLICIES,
];

/** Reads a cluster with list calls alone. The cluster says which kinds there are, so it needs no platform. */
export class Reader {
  readonly #inventory: Inventory;
  readonly #discovery: Discovery;
  readonly #session: Session;

  constructor(session: Session, now: number) {
    this.#session = session;
    this.#inventory = new Inventory(session.client.server, now);
    this.#discovery = new Discovery(session.client);
  }

  async read(scope: Scope, audit?: Audit): Promise<Inventory> {
    const inventory = this.#inventory;
    inventory.audit = audit;
    const essential = [...(await this.#berthKinds()), ...ESSENTIAL];
    await Promise.all(essential.map((resource) => this.#list(resource, {}, (object) => inventory.put(object))));
    const { person, places } = new Focus(inventory, scope);
    const owned = [...places.values()].filter(({ request }) => request.kind !== TEAMS.kind);
    await Promise.all([
      this.#readChildren(essential),
      this.#readContents(namespacesToOpen(inventory, scope)),
      !person && this.#judgeWorkloads(new Set(owned.map(({ name }) => name))),
      !person && this.#readTokens(new Set(places.keys())),
    ]);
    return inventory;
  }

  async #berthKinds(): Promise<Resource[]> {
    const served = await installedKinds(this.#session);
    if (served.length === 0) throw notInstalled(this.#session.client.server);
    this.#inventory.requestKinds.push(...served.filter(({ namespaced }) => namespaced));
    return served;
  }

  async #readChildren(alreadyRead: readonly Resource[]): Promise<void> {
    const inventory = this.#inventory;
    const records = [...inventory.namespaces.values()].flatMap(({ record, dependents }) => [record, ...dependents]);
    const types = new Set(
      records.flatMap((record) => [...(record?.types ?? []), ...(record?.elsewhere?.map(({ type }) => type) ?? [])]),
    );
    for (const resource of alreadyRead) types.delete(kinds.typeOf(resource));
    for (const { apiVersion, kind } of [...types].map(kinds.resourceNamed)) {
      const resource = await this.#discovery.resolve(apiVersion, kind, this.#session.signal);
      if (!resource) continue;
      const listing = this.#list(resource, { labelSelector: MANAGED }, (object) => inventory.put(object));
      if (!(await allowed(listing))) inventory.unreadable.add(resource.plural);
    }
  }

  /** Runs the cluster's own workload policies on what is stored, as if each object were new. */
  async #judgeWorkloads(namespaces: ReadonlySet<string>): Promise<void> {
    const inventory = this.#inventory;
    const read = (resource: Resource) => allowed(this.#list(resource, {}, (object) => inventory.put(object)));
    if (!((await read(kinds.ADMISSION_POLICIES)) && (await read(kinds.ADMISSION_BINDINGS))))
      inventory.admission = undefined;

    // A policy that someone has changed is reported as that, and may no longer be one that Berth can run.
    const policies = inventory.admission?.filter(
      (each) =>
        kinds.isA(kinds.ADMISSION_POLICIES, each) &&
        each.metadata.name.startsWith(WORKLOAD_POLICY) &&
        isAsInstalled(each),
    );
    for (const spec of policies?.map((policy) => policy.spec as AdmissionSpec) ?? []) {
      const refusalsOf = compileAdmission(spec);
      const judge = (object: KubeObject): void => {
        const { namespace = '' } = object.metadata;
        for (const refusal of isJudged(object)
          ? refusalsOf(object, inventory.namespaces.get(namespace)?.allowances ?? {})
          : []) {
          const [, rule = '', message = refusal] = /^([-a-z\d]+): (.*)$/s.exec(refusal) ?? [];
          inventory.refusals.push({ namespace, object: nameOf(object), rule, message });
        }
      };
      for (const resource of await this.#servedUnder(spec)) {
        if (!(await allowed(this.#list(resource, { namespaces }, judge)))) inventory.unreadable.add(resource.plural);
      }
    }
  }

  async #readTokens(namespaces: ReadonlySet<string>): Promise<void> {
    const { tokenSecrets, unreadable } = this.#inventory;
    const listing = { namespaces, fieldSelector: `type=${TOKEN_TYPE}` };
    const keep = ({ metadata: { namespace, name } }: KubeObject) => tokenSecrets.push({ namespace, name });
    if (!(await allowed(this.#list(kinds.SECRETS, listing, keep)))) unreadable.add(kinds.SECRETS.plural);
  }

  async #servedUnder({ matchConstraints }: AdmissionSpec): Promise<Resource[]> {
    const served = matchConstraints.resourceRules.map(async ({ apiGroups: [group = ''], resources }) => {
      const all = await this.#discovery.inGroup(group, this.#session.signal);
      return all.filter(({ plural }) => resources.includes(plural));
    });
    return (await Promise.all(served)).flat();
  }

  async #readContents(wanted: ReadonlySet<string>): Promise<void> {
    if (wanted.size === 0) return;
    const inventory = this.#inventory;
    const listAll = (resource: Resource) =>
      allowed(this.#list(resource, { namespaces: wanted }, (object) => inventory.putContent(object)));

    inventory.secretNamesFrom = (await listAll(kinds.SECRETS)) ? 'list' : 'references';
    for (const resource of CONTENTS) if (!(await listAll(resource))) inventory.unreadable.add(resource.plural);
  }

  #list(resource: Resource, listing: Listing, take: (object: KubeObject) => void): Promise<void> {
    const { apiVersion, kind } = resource;
    const metadataOnly = kinds.isA(kinds.SECRETS, resource);
    return forEach(this.#session, resource, { ...listing, metadataOnly }, (item) =>
      take(metadataOnly ? { apiVersion, kind, metadata: item.metadata } : item),
    );
  }
}

const allowed = (listing: Promise<void>): Promise<true | undefined> => listing.then(() => true, ignoring(403));
