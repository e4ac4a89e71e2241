import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatPath, valueAt } from '../../../apis/path.ts';
import { fromRbacSubject, subjectKey } from '../../../apis/subject.ts';
import defaults from '../../../berth.config.ts';
import { admit } from '../../../manifests/admission.ts';
import { parseManifests } from '../../../manifests/manifests.ts';
import { toYaml } from '../../../output/yaml.ts';
import { useBerth } from '../../support/berth.ts';
import { checkOffline, manifest } from '../../support/offline.ts';
import { berth as cli } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();

const one = fc.constantFrom;
const some = (model, requiredKeys = []) => fc.record(model, { requiredKeys, noNullPrototype: true });
const few = (item) => fc.array(item, { maxLength: 3 });
const merged = (...parts) => fc.tuple(...parts).map((values) => Object.assign({}, ...values));

const subject = one(
  { user: 'ann' },
  { user: 'stranger' },
  { group: 'devs' },
  { group: 'system:masters' },
  { serviceAccount: 'ci/deployer' },
);
const time = one('2099-01-01T00:00:00Z', '2099-01-01T00:00:00.5+05:30', '2001-01-01T00:00:00Z');
const peer = one(
  { peer: 'internet' },
  { peer: 'anywhere' },
  { namespace: 'ingress' },
  { environment: 'a/b' },
  { cidr: '203.0.113.0/24' },
  { cidr: '10.1.2.3/8' },
);
const peers = few(merged(peer, some({ ports: one([443], [1, 65535]), protocol: one('TCP', 'UDP') })));

const SPECS = {
  Environment: merged(
    some({
      application: one('shop', ''),
      tier: one('preview', 'development', 'staging', 'production'),
      size: one('small', 'large'),
      access: few(merged(subject, some({ role: one('viewer', 'developer'), until: time }, ['role']))),
      network: some({ allowFrom: peers, allowTo: peers }),
      deletionPolicy: one('Retain', 'Delete'),
    }),
    fc.oneof(fc.constant({}), some({ expiresAfter: one('72h', '1d12h'), expiresAt: time })),
  ),
  Team: some({
    owners: few(subject),
    members: few(one({ user: '*@example.com' }, { serviceAccount: 'ci/*' })),
    labels: one({}, { 'cost-center': '4100' }),
    budget: some({ environments: one(0, 5), cpu: one(4, '500m', '0.5'), memory: one('1Gi') }),
  }),
  PolicyException: some({ rule: one('budget'), team: one('a'), reason: one('Why'), until: time, subject }, [
    'rule',
    'team',
    'reason',
    'until',
  ]),
  Lockout: some({ subject, groups: few(one('devs')) }, ['subject']),
};

const ODD_VALUES = [
  ...[
    null,
    '',
    ' ',
    'A',
    'a b',
    'a\n',
    'é',
    '😀'.repeat(200),
    'a'.repeat(64),
    'a/b',
    '*',
    '443',
    '1e3',
    '3days',
    true,
    [],
    {},
    [null],
    [{}],
  ],
  ...[0, -1, 1.5, 65536, '2099-01-01', '2099-02-30T00:00:00Z', '2099-01-01T00:00:00+99:99', '2099-01-01t00:00:00z'],
];

function pathsIn(value, path = []) {
  const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return children.flatMap(([key, child]) => [[...path, key], ...pathsIn(child, [...path, key])]);
}

/** Half of these are sound. Each of the others has one field replaced by an odd value, removed, or given a neighbour. */
async function generate(kind, namespace, numRuns) {
  const slip = fc.option(
    fc.tuple(fc.nat(), one('replace', 'replace', 'remove', 'unknown', 'user'), one(...ODD_VALUES)),
    { freq: 2 },
  );
  const samples = await fc.sample(fc.tuple(SPECS[kind], slip), { seed: 4, numRuns, unbiased: true });
  return samples.map(([spec, slipped], index) => {
    const object = JSON.parse(JSON.stringify(manifest(kind, `generated${index}`, spec, namespace)));
    if (!slipped) return object;
    const [position, how, value] = slipped;
    object.metadata.labels = { app: 'a' };
    const paths = [['spec'], ['metadata', 'labels'], ['metadata', 'labels', 'app'], ...pathsIn(object.spec, ['spec'])];
    const path = paths[position % paths.length];
    const parent = valueAt(object, path.slice(0, -1));
    if (how === 'remove') delete parent[path.at(-1)];
    else parent[how === 'replace' ? path.at(-1) : how] = value;
    return JSON.parse(JSON.stringify(object));
  });
}

const create = (object, query) => {
  const collection = berth.pathOf(object.kind, `${object.metadata.namespace ?? ''}/`).slice(0, -1);
  return berth.cluster.request('POST', `${collection}?fieldValidation=Strict${query}`, object);
};

test.each([
  ['Environment', 'default', 700],
  ['Team', undefined, 200],
  ['PolicyException', undefined, 100],
  ['Lockout', undefined, 100],
])(
  'check takes exactly the %s objects that a dry run takes, with the same defaults',
  async (kind, namespace, count) => {
    const disagreements = [];
    let valid = 0;
    for (const object of await generate(kind, namespace, count)) {
      const [{ state, manifest: read, remarks }] = admit(
        defaults,
        parseManifests(toYaml([object]), 'a.yaml').manifests,
      );
      const { status, body } = await create(object, '&dryRun=All');
      // The server takes a list where it should demand a date-time. Berth reads that as a time that has passed.
      if (/"(until|expiresAt)":\[/.test(JSON.stringify(object))) expect(state).not.toBe('valid');
      else if ((status === 201) !== (state === 'valid')) {
        disagreements.push({
          object: JSON.stringify(object),
          server: body.message,
          offline: remarks.map(({ path }) => formatPath(path)),
        });
      } else if (status === 201) {
        valid++;
        // The server keeps an empty list or map as null, which the engine reads as absent.
        expect(read.object.spec).toEqual(JSON.parse(JSON.stringify(body.spec), (_, value) => value ?? undefined));
      }
    }
    expect(disagreements).toEqual([]);
    expect(valid).toBeGreaterThan(count / 4);
    expect(valid).toBeLessThan((count * 3) / 4);
  },
);

test('of the requests that the server takes, the controller allows exactly those that check passes, and binds the same grants', async () => {
  const members = [{ user: 'ann' }, { group: '*' }, { serviceAccount: 'ci/*' }];
  const team = await berth.team({ members });
  const filed = [];
  for (const object of await generate('Environment', team, 140))
    if ((await create(object, '')).status === 201) filed.push(object);
  const { evaluations, diagnostics } = checkOffline([manifest('Team', team, { members }), ...filed], {
    now: Date.now(),
  });
  expect(evaluations).toHaveLength(filed.length);

  const reasons = new Set();
  for (const { inputs, verdict, grants } of evaluations) {
    const id = `${team}/${inputs.owner.name}`;
    const errors = diagnostics.filter(({ object, severity }) => object === `Environment ${id}` && severity === 'error');
    const { type, reason, message } = await eventually(async () => {
      const { conditions = [] } = (await berth.get('Environment', id)).status;
      return conditions.find((each) => each.status === 'True' && each.type !== 'Reconciling') ?? false;
    });
    reasons.add(reason);
    const expired = type === 'Expired';
    if (!expired) expect(type, `${id}: ${message}`).toBe(errors.length > 0 ? 'Stalled' : 'Ready');
    if (verdict.type === 'refused')
      expect([reason, message]).toEqual([verdict.problem.reason, verdict.problem.message]);

    const bound = (await berth.list('RoleBinding', inputs.namespace)).flatMap(({ roleRef, subjects }) =>
      subjects.map((entry) => `${roleRef.name} ${subjectKey(fromRbacSubject(entry))}`),
    );
    const inForce = verdict.type === 'accepted' && !expired ? grants.filter(({ withheld }) => !withheld) : [];
    expect(bound.sort(), id).toEqual(inForce.map((grant) => `berth:${grant.role} ${subjectKey(grant.subject)}`).sort());
  }
  expect([...reasons]).toEqual(expect.arrayContaining(['Reconciled', 'PolicyDenied', 'Refused']));
});

test('strings that YAML could mistake stay strings, through the controller and through what render prints', async () => {
  const words = ['no', 'on', 'y', '0755', '1e3', '0X1F', '1_000', '089', 'null', '2001-01-01'];
  const labels = Object.fromEntries(words.map((word) => [word, word]));
  const team = await berth.team({ labels });
  const spec = { application: '1e3', access: words.map((user) => ({ user, role: 'viewer' })) };
  const expectStrings = (namespace, binding) => {
    expect(namespace.metadata.labels).toMatchObject({ ...labels, 'app.kubernetes.io/part-of': '1e3' });
    expect(binding.subjects.map(({ name }) => name)).toEqual(words);
  };

  await berth.file('Environment', `${team}/no`, spec);
  await berth.ready('Environment', `${team}/no`);
  expectStrings(await berth.get('Namespace', `${team}-no`), await berth.get('RoleBinding', `${team}-no/berth:viewer`));

  const input = toYaml([
    manifest('Team', 'printed', { labels, members: [{ user: '*' }] }),
    manifest('Environment', 'on', spec, 'printed'),
  ]);
  const rendered = await cli(['render', '-'], { input });
  const read = await berth.cluster.kubectl(['annotate', '--local', '-f', '-', 'absent-', '-o', 'json'], {
    input: rendered.stdout,
  });
  const objects = parseManifests(read.stdout, 'kubectl').manifests.map(({ object }) => object);
  expectStrings(objects[0], objects.at(-1));
  expect(objects).toEqual(parseManifests(rendered.stdout, 'render').manifests.map(({ object }) => object));
});
