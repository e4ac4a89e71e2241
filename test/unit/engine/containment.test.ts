import { describe, expect, test } from 'vitest';
import platform from '../../../berth.config.ts';
import { advance, begin } from '../../../engine/containment/contain.ts';
import { exposuresOf } from '../../../engine/containment/exposure.ts';
import { RESTARTED_AT, replacements } from '../../../engine/containment/pods.ts';
import { withoutValues } from '../../../engine/containment/secrets.ts';
import { Fleet } from '../../../engine/fleet.ts';
import { ChangeSet } from '../../../engine/lifecycle/change-set.ts';
import { objectOf, pod, podSpec, workload } from '../../support/workloads.ts';

const [OLD, CUTOFF, NEW] = ['2030-01-01T00:00:00Z', Date.parse('2030-01-02T00:00:00Z'), '2030-01-03T00:00:00Z'];
const podOf = (owner: string, name: string, { created = OLD, ready = true, ...metadata } = {}) =>
  objectOf('v1/Pod', name, {
    metadata: {
      creationTimestamp: created,
      ownerReferences: [{ kind: owner, name: 'web', controller: true }],
      ...metadata,
    },
    status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] },
  });
const rolling = (maxUnavailable = '25%') => ({ type: 'RollingUpdate', rollingUpdate: { maxUnavailable } });

function stepsFor(objects, force = false) {
  const [step] = replacements({ objects, force, now: Date.parse(NEW), cutoffOf: () => CUTOFF });
  return step && [step.who, ...step.operations.map(({ type, live }) => `${type} ${live.metadata.name}`)];
}
const deployment = (spec, pods, more = {}) => [{ ...workload('Deployment', 'web', podSpec(), spec), ...more }, ...pods];
const two = [podOf('Deployment', 'a'), podOf('Deployment', 'b')];

test.for([
  ['rolls a single replica that surges', { replicas: 1, strategy: rolling() }, two.slice(1), ['Berth', 'restart web']],
  ['leaves one that would go down first', { replicas: 1, strategy: rolling('100%') }, two.slice(1), ['the team']],
  ['evicts one of two that are recreated', { replicas: 2, strategy: { type: 'Recreate' } }, two, ['Berth', 'evict a']],
  ['evicts from one that is paused', { replicas: 2, strategy: rolling(), paused: true }, two, ['Berth', 'evict a']],
  [
    'waits for a successor to be Ready',
    { replicas: 2 },
    [two[0], podOf('Deployment', 'c', { created: NEW, ready: false })],
    ['Berth'],
  ],
  ['waits for a successor to exist', { replicas: 2 }, two.slice(1), ['Berth']],
  [
    'takes a pod that serves nothing first',
    { replicas: 2 },
    [two[0], podOf('Deployment', 'c', { ready: false })],
    ['Berth', 'evict c'],
  ],
  ['waits for a container to end', { replicas: 1 }, [podOf('Deployment', 'a', { deletionTimestamp: NEW })], ['Berth']],
  ['is done with new pods', { replicas: 1 }, [podOf('Deployment', 'a', { created: NEW })], undefined],
  [
    'is not fooled by a restart that is dated ahead',
    { replicas: 1, strategy: rolling() },
    [podOf('Deployment', 'a', { annotations: { [RESTARTED_AT]: '2099-01-01T00:00:00Z' } })],
    ['Berth', 'restart web'],
  ],
])('containment %s', ([, spec, pods, steps]) => {
  expect(stepsFor(deployment(spec, pods))).toEqual(steps);
});

test('a restart is begun once, and one that the quota has no room for falls back on eviction', () => {
  const template = { metadata: { annotations: { [RESTARTED_AT]: '2030-01-02T00:00:01Z' } } };
  const stuck = { status: { conditions: [{ type: 'ReplicaFailure', status: 'True' }] } };
  const spec = (replicas: number) => ({ replicas, strategy: rolling(), template });
  expect(stepsFor(deployment(spec(2), two))).toEqual(['Berth']);
  expect(stepsFor(deployment(spec(2), two, stuck))).toEqual(['Berth', 'evict a']);
  expect(stepsFor(deployment(spec(1), two.slice(1), stuck))).toEqual(['the team']);
  expect(stepsFor(deployment(spec(1), two.slice(1), stuck), true)).toEqual(['Berth', 'discard b']);
});

test("an operator's pods are evicted if there are several, and left if there is one", () => {
  expect(stepsFor([podOf('Cluster', 'a'), podOf('Cluster', 'b')])).toEqual(['Berth', 'evict a']);
  expect(stepsFor([podOf('Cluster', 'a')])).toEqual(['the team']);
});

test('a removal concerns only the namespace that was there at the time, and is contained only by a later round', () => {
  const revocation = { spec: { namespace: 'shop', removedAt: OLD, verifiedAt: OLD, role: 'developer' } };
  const exposure = (ground, rules?) => exposuresOf([revocation], { ground: () => ground, rulesOf: () => rules })[0];
  expect([exposure(undefined), exposure({ createdAt: NEW }), exposure({}, [])]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  const upTo = (time: string) => ({ upTo: time, podsUpTo: time, accountsUpTo: time });
  expect([{}, upTo(OLD), upTo(NEW)].map((ground) => exposure(ground).contained)).toEqual([false, false, true]);

  const may = (verb: string, resource: string) => [{ apiGroups: [''], resources: [resource], verbs: [verb] }];
  const roles = [may('get', 'secrets'), may('create', 'pods/exec'), may('create', 'serviceaccounts/token'), undefined];
  const after = (ground) => roles.map((rules) => exposure(ground, rules).contained);
  expect(after({ upTo: NEW })).toEqual([true, false, false, false]);
  expect(after({ upTo: NEW, podsUpTo: NEW })).toEqual([true, true, false, false]);
});

test('a finished pod is no second replica, and a pod that runs to its end is left to do so', () => {
  const token = { volumes: [{ projected: { sources: [{ serviceAccountToken: {} }] } }] };
  const failed = { ...podOf('Cluster', 'b'), spec: token, status: { phase: 'Failed' } };
  expect(stepsFor([podOf('Cluster', 'a'), failed])).toEqual(['the team', 'discard b']);
  const steps = ['a', 'b'].map((name) => ({ ...podOf('Workflow', name), spec: { restartPolicy: 'Never' } }));
  expect(stepsFor(steps)).toEqual(['the team']);
});

test('a DaemonSet rolls only if one of its pods stays, and a StatefulSet that never finishes is forced', () => {
  const daemons = (count: number) => [
    {
      ...workload('DaemonSet', 'web', podSpec(), { updateStrategy: rolling() }),
      status: { desiredNumberScheduled: count },
    },
    podOf('DaemonSet', 'a'),
  ];
  expect([stepsFor(daemons(1)), stepsFor(daemons(2))]).toEqual([['the team'], ['Berth', 'restart web']]);
  const template = { metadata: { annotations: { [RESTARTED_AT]: '2030-01-02T00:00:01Z' } } };
  const stuck = workload('StatefulSet', 'web', podSpec(), { replicas: 2, updateStrategy: rolling(), template });
  expect(stepsFor([stuck, podOf('StatefulSet', 'a')], true)).toEqual(['Berth', 'discard a']);
});

describe("a team's Secret", () => {
  const secret = (data) =>
    withoutValues(objectOf('v1/Secret', 'shop/stripe', { metadata: { uid: 'u', creationTimestamp: OLD }, data }));
  const task = { live: objectOf('v1/Namespace', 'shop'), state: {}, exposures: [{ pods: true }], force: false };
  const at = (seconds: number) => new Fleet(platform, 'cluster', CUTOFF + seconds * 1000);
  const step = (round, seconds: number, objects, data) =>
    advance(new ChangeSet({}), task, round, { objects, secrets: [secret(data)] }, at(seconds));
  const listed = ({ left }) => left.some(({ object }) => object === 'Secret/stripe');
  const [a, b, c] = ['a', 'b', 'c'].map((value) => ({ key: btoa(value) }));

  test('is not replaced by one more key', () => {
    const round = begin(task, { objects: [], secrets: [secret(a)] }, at(0));
    expect([{ ...a, more: btoa('x') }, b].map((data) => listed(step(round, 1, [], data)))).toEqual([true, false]);
  });

  test('is not replaced while an old pod can read the new value', () => {
    const bare = { ...pod('shop/bare', { volumes: [{ secret: { secretName: 'stripe' } }] }) };
    const changedEarly = step(begin(task, { objects: [bare], secrets: [secret(a)] }, at(0)), 1, [bare], b);
    const podGone = step(step(changedEarly, 2, [], b), 20, [], b);
    expect([changedEarly, podGone, step(podGone, 21, [], c)].map(listed)).toEqual([true, true, false]);
  });
});
