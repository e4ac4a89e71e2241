import { ANNOTATIONS, describeOwner, type Owner, RBAC_PREFIX, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { isDnsLabel } from '../apis/names.ts';
import type { KubeObject } from '../apis/object.ts';
import { nameOf } from '../apis/object.ts';
import { readRecord } from '../apis/record.ts';
import { TEAMS } from '../apis/team.ts';
import type { Fleet } from '../engine/fleet.ts';
import { childKey } from '../engine/render/child.ts';
import { UsageError } from '../output/errors.ts';
import { some } from '../output/text.ts';
import type { Decision, Survey } from './survey.ts';
import { decisionsOn } from './survey.ts';

/** Returns the namespace, or throws a UsageError that says why it cannot be adopted. */
export function adoptable(fleet: Fleet, name: string): KubeObject {
  const namespace = fleet.namespace(name);
  if (!namespace) throw new UsageError(`There is no namespace ${name}.`);
  if (namespace.metadata.deletionTimestamp) throw new UsageError(`The namespace ${name} is being deleted.`);
  if (name === SYSTEM_NAMESPACE || name.startsWith('kube-')) {
    throw new UsageError(`The namespace ${name} is part of the cluster itself, and is no team's to adopt.`);
  }
  if (fleet.team(name)) throw new UsageError(`The namespace ${name} is where Team ${name} files its requests.`);
  const record = readRecord(namespace);
  if (!record) return namespace;
  const advice = record.state === 'retained' ? ` File that request again, or run: berth release ${name}` : '';
  throw new UsageError(`The namespace ${name} already belongs to ${describeOwner(record.owner)}.${advice}`);
}

/** Chooses the team and name of the adopting request. An existing adopt annotation is the default for both. */
export function adopterOf(fleet: Fleet, kind: string, { metadata }: KubeObject, chosenTeam: string | undefined): Owner {
  const [promisedTeam = '', promisedName = ''] = metadata.annotations?.[ANNOTATIONS.adopt]?.split('/') ?? [];
  const team = chosenTeam ?? (isDnsLabel(promisedTeam) ? promisedTeam : guessTeam(fleet, metadata));
  if (!isDnsLabel(team)) throw new UsageError(`${team} is no valid name for a team.`);
  const short = metadata.name.startsWith(`${team}-`) ? metadata.name.slice(team.length + 1) : '';
  const name = [team === promisedTeam ? promisedName : '', short, metadata.name]
    .filter(isDnsLabel)
    .find((candidate) => {
      const filed = fleet.request({ kind, team, name: candidate });
      return !filed || (filed.spec.namespace ?? `${team}-${candidate}`) === metadata.name;
    });
  if (name) return { kind, team, name };
  throw new UsageError(
    `Team ${team} already has a request named ${metadata.name}. Choose a name by annotating the namespace ${ANNOTATIONS.adopt}=${team}/NAME.`,
  );
}

function guessTeam(fleet: Fleet, { name, labels }: KubeObject['metadata']): string {
  const known = fleet.all(TEAMS).map((team) => team.metadata.name);
  const prefixes = known.filter((team) => name.startsWith(`${team}-`));
  const candidates = new Set([...known.filter((team) => team === labels?.team), ...prefixes]);
  const [team, ...rivals] = candidates.size > 0 ? candidates : known;
  if (team !== undefined && rivals.length === 0) return team;
  throw new UsageError(
    `It is not clear which team the namespace ${name} belongs to. Name it: berth import ${name} -n TEAM`,
  );
}

/** Lists what would keep the request from becoming Ready, since adoption never takes over an existing object. */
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
  return [...(owners ? [owned] : []), ...decisionsOn('adoption', messages)];
}
