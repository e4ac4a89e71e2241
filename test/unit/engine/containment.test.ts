import { expect, test } from 'vitest';
import { exposuresOf } from '../../../engine/containment/exposure.ts';
import { RESTARTED_AT, replacements } from '../../../engine/containment/pods.ts';
import { objectOf, podSpec, workload } from '../../support/workloads.ts';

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
  expect([{}, { upTo: OLD }, { upTo: NEW }].map((ground) => exposure(ground).contained)).toEqual([false, false, true]);
});
