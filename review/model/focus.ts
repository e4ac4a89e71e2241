import type { Lockout } from '../../apis/lockout.ts';
import type { Owner } from '../../apis/marks.ts';
import { type Subject, subjectKey } from '../../apis/subject.ts';
import { parseTime } from '../../apis/time.ts';
import { identitiesOf, knownGroups } from '../../engine/access/reach.ts';
import type { Inventory } from '../inventory.ts';
import type { Place, Scope } from '../report.ts';

/** A scope, applied to one cluster. */
export class Focus {
  /** The requested scope, plus any groups that a Lockout lists for the user. */
  readonly scope: Scope;
  /** Berth's namespaces in scope. They include a request's team namespace, since team owners can edit the request. */
  readonly places = new Map<string, Place>();
  /** In a review of one person, the subject keys of the user and their groups. */
  readonly person?: ReadonlySet<string>;
  readonly #lockouts: Map<string, Lockout[]>;

  /** Groups that the user's Lockouts say they have left. An audit log still shows them, so they are taken out of its own. */
  readonly formerGroups: readonly string[];

  constructor(inventory: Inventory, scope: Scope) {
    const user = scope.user === undefined ? undefined : { user: scope.user };
    this.#lockouts = Map.groupBy(inventory.lockouts, ({ spec }) => subjectKey(spec.subject));
    const lockouts = (user && this.#lockouts.get(subjectKey(user))) ?? [];
    this.formerGroups = [
      ...new Set(
        lockouts.flatMap(({ spec, status }) => [...(spec.formerGroups ?? []), ...(status?.formerGroups ?? [])]),
      ),
    ];
    const logged = inventory.audit?.groups?.filter((group) => !this.formerGroups.includes(group));
    const told = [scope.groups, logged, user && this.groupsOf(user)].filter((groups) => groups !== undefined);
    this.scope = { ...scope, groups: told.length > 0 ? [...new Set(told.flat())] : undefined };
    if (user || scope.groups) this.person = new Set(identitiesOf(user, this.scope.groups).map(subjectKey));

    const named = [...inventory.owners.values()].filter(({ owner }) => this.#names(owner));
    const teams = new Set(named.map(({ owner }) => owner.team));
    for (const [name, { record, dependents }] of inventory.namespaces) {
      const team = inventory.teamIn(name);
      const held = record ?? (team && { owner: team, state: 'active' as const, tier: undefined });
      if (!held) continue;
      const { owner: request, state, tier } = held;
      const wanted = teams.has(name) || [held, ...dependents].some(({ owner }) => this.#names(owner));
      if (wanted) this.places.set(name, { name, request, state, tier });
    }
  }

  get narrowed(): boolean {
    return this.scope.team !== undefined || this.scope.request !== undefined;
  }

  /** Whether a request is in scope, by its name or by the namespace that it lives in. */
  covers(owner: Owner, namespace = ''): boolean {
    return this.#names(owner) || (owner.kind !== 'Team' && this.places.has(namespace));
  }

  concerns(subject: Subject): boolean {
    return this.person?.has(subjectKey(subject)) ?? true;
  }

  /** The subject's current groups, if a Lockout lists them. */
  groupsOf(subject: Subject): string[] | undefined {
    return knownGroups(this.#lockouts.get(subjectKey(subject)) ?? []);
  }

  inPeriod(time: string): boolean {
    const at = Date.parse(time);
    return !(at < (parseTime(this.scope.since) ?? at) || at > (parseTime(this.scope.until) ?? at));
  }

  #names({ kind, team, name }: Owner): boolean {
    const { team: wanted = team, request } = this.scope;
    return team === wanted && (request === undefined || (kind !== 'Team' && name === request));
  }
}
