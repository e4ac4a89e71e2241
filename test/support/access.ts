import { expect } from 'vitest';
import type { Berth } from './berth.ts';
import { openPaths } from './network.ts';
import { eventually } from './wait.ts';

export const ACCESS_PLATFORM = 'test/platforms/access.ts';

export const [ALICE, BOB] = [{ user: 'alice' }, { user: 'bob' }];
export const as = (role: string, subject: object, until?: string) => ({ ...subject, role, until });

export const FAR = '2099-01-01T00:00:00Z';
export const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();

/** A Ready environment in a team of its own, with the calls that tests make about it. `waived` are rules. */
export async function environmentIn(berth: Berth, spec = {}, teamSpec = {}, waived: string[] = []) {
  const team = await berth.team(teamSpec);
  const [id, namespace] = [`${team}/dev`, `${team}-dev`];
  const environment = {
    team,
    id,
    namespace,
    file: (edited = {}, metadata = {}) => berth.file('Environment', id, edited, metadata),
    /** Files or edits the team's exception to a rule, which is named `<team>-<rule>`. */
    waive: (rule: string, until = FAR) =>
      berth.file('PolicyException', `${team}-${rule}`, { rule, team, until, reason: 'A test' }),
    ready: () => berth.ready('Environment', id),
    reason: (reason: string, message?: string | RegExp) => berth.reason('Environment', id, reason, message),
    status: async () => (await berth.get('Environment', id)).status,
    async delete(options?: object) {
      await berth.remove('Environment', id, options);
      await berth.gone('Environment', id);
    },
    /** Waits until the namespace's Revocations are exactly these, and gives them whole. Subjects come in any order. */
    evidence: (...expected: object[]) =>
      eventually(async () => {
        const revocations = await berth.revocations(namespace);
        expect(bySubject(revocations)).toMatchObject(bySubject(expected));
        return revocations;
      }),
    /** Each repair that was reported, once for each time. */
    repairs: async () =>
      (await berth.list('Event', team))
        .filter(({ reason }) => reason === 'DriftRepaired')
        .flatMap(({ message, count }) => Array(count).fill(message.split(', which is sealed')[0])),
    /** The messages of the request's Events with this reason. */
    events: async (reason: string) =>
      (await berth.list('Event', team)).filter((event) => event.reason === reason).map(({ message }) => message),
    /** Waits until exactly these paths are open. */
    paths: (...expected: string[]) =>
      eventually(async () => expect(await openPaths(berth, namespace)).toEqual(expected.sort())),
    /** A ConfigMap that stands for the team's data. Gives a check that it is still that very object. */
    async data() {
      const stored = await berth.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'data', namespace } });
      return async () => expect((await berth.get('ConfigMap', `${namespace}/data`))?.metadata).toEqual(stored.metadata);
    },
  };
  for (const rule of waived) await environment.waive(rule);
  await environment.file(spec);
  await environment.ready();
  return environment;
}

/** Of two subjects removed together, the one that the authorizer forgets first is on record first. */
function bySubject(revocations) {
  const nameOf = ({ subject = {} }) => Object.values(subject).join();
  return revocations.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)));
}

/** A binding of someone else's. Without a namespace in `id`, it is cluster-wide. */
export function binding(id: string, clusterRole: string, ...subjects: object[]) {
  const [name, namespace] = id.split('/').reverse();
  return {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name, namespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: clusterRole },
    subjects,
  };
}

export const clusterRole = (name: string, ...rules: object[]) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: { name },
  rules,
});

export const user = (name: string) => ({ kind: 'User', name });
export const group = (name: string) => ({ kind: 'Group', name });

export async function recordOf(berth: Berth, namespace: string) {
  const { annotations = {} } = (await berth.get('Namespace', namespace)).metadata;
  return JSON.parse(annotations['berth.dev/record'] ?? 'null');
}
