import { ApiObject } from 'cdk8s';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatCpu, formatMemory, parseQuantity } from '../../../apis/quantity.ts';
import { fromRbacSubject, matchesSubject, subjectKey, toRbacSubject } from '../../../apis/subject.ts';
import defaults from '../../../berth.config.ts';
import { namespaceOf } from '../../../engine/render/acceptance.ts';
import * as berth from '../../../index.ts';
import { checkOffline, manifest, NOW } from '../../support/offline.ts';

const seeded = { seed: 20, numRuns: 60 };
const [PAST, FUTURE] = ['2029-01-01T00:00:00Z', '2031-01-01T00:00:00Z'];

const team = (spec = {}) =>
  manifest('Team', 'pay', { members: [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }], ...spec });
const env = (spec, name = 'shop') => manifest('Environment', name, spec, 'pay');
const exception = (spec) =>
  manifest('PolicyException', 'waiver', { team: 'pay', reason: 'Incident', until: FUTURE, ...spec });
const extended = (props) => berth.definePlatform({ extends: defaults, ...props });
const found = (spec, ...others) => checkOffline([team(), env(spec), ...others]).found;
const inForce = ({ evaluations }) =>
  evaluations[0].grants.filter(({ withheld }) => !withheld).map(({ subject, role }) => ({ ...subject, role }));

/** The namespace as the controller leaves it after accepting a request. */
function recorded(spec, name = 'shop', changes = {}) {
  const [{ inputs, verdict }] = checkOffline([env(spec, name)]).evaluations;
  return namespaceOf(inputs.namespace, { ...verdict.record, ...changes });
}

describe('team-members', () => {
  test('withholds the subjects that the Team does not list, and accepts the rest', () => {
    const access = [{ group: 'pay-devs' }, { user: 'pay-devs' }, { group: 'ops' }].map((who) => ({
      ...who,
      role: 'viewer',
    }));
    const report = checkOffline([team({ members: [{ group: 'pay-*' }] }), env({ access })]);
    expect(report.found).toEqual(['error team-members spec.access[1]', 'error team-members spec.access[2]']);
    expect(inForce(report)).toEqual([access[0]]);
    expect(report.evaluations[0].verdict.type).toBe('accepted');
  });

  test('is skipped, and named, without the Team', () => {
    const report = checkOffline([env({ access: [{ user: 'a', role: 'viewer' }] })]);
    expect(report.found).toEqual([]);
    expect(report.skipped).toContainEqual({ rule: 'team-members', input: 'team', requests: 1 });
  });
});

describe('production-write-access', () => {
  const oncall = { tier: 'production', access: [{ user: 'oncall', role: 'developer' }] };
  const rule = 'production-write-access';

  test('leaves people only viewing in production, and changes nothing below it', async () => {
    const subject = fc.constantFrom({ user: 'a' }, { group: 'a' }, { serviceAccount: 'a/a' });
    const entry = fc
      .tuple(subject, fc.constantFrom('viewer', 'developer', 'deployer'))
      .map(([who, role]) => ({ ...who, role }));
    await fc.assert(
      fc.property(
        fc.constantFrom('staging', 'production'),
        fc.uniqueArray(entry, { selector: JSON.stringify }),
        (tier, access) => {
          const allowed = access.filter(
            (grant) => tier === 'staging' || grant.serviceAccount || grant.role === 'viewer',
          );
          expect(inForce(checkOffline([team(), env({ tier, access })]))).toEqual(allowed);
        },
      ),
      seeded,
    );
  });

  test.each([
    ['the team', {}, 'note'],
    ['the request and the subject', { request: 'shop', subject: { user: 'oncall' } }, 'note'],
    ['another team', { team: 'ops' }, 'error'],
    ['another request', { request: 'cart' }, 'error'],
    ['a group of the same name', { subject: { group: 'oncall' } }, 'error'],
    ['another rule', { rule: 'team-members' }, 'error'],
    ['a time that has just come', { until: new Date(NOW).toISOString() }, 'error'],
  ])('with an exception for %s %j gives: %s', (_scope, spec, severity) => {
    expect(found(oncall, exception({ rule, ...spec }))[0]).toBe(`${severity} ${rule} spec.access[0]`);
  });

  test('ends a waived grant when its exception lapses', () => {
    const { evaluations } = checkOffline([team(), env(oncall), exception({ rule })]);
    expect(evaluations[0].grants).toMatchObject([{ exception: 'waiver', until: FUTURE, withheld: undefined }]);
  });

  test('still holds while a downgrade is being refused', () => {
    const report = checkOffline([team(), env({ ...oncall, tier: 'staging' }), recorded({ tier: 'production' })]);
    expect(inForce(report)).toEqual([]);
  });
});

test.each([
  [{ tier: 'production' }, []],
  [{ tier: 'production', expiresAfter: '1d' }, ['production-retention spec.expiresAfter']],
  [
    { tier: 'production', expiresAt: FUTURE, deletionPolicy: 'Delete' },
    ['production-retention spec.expiresAt', 'production-retention spec.deletionPolicy'],
  ],
  [{ tier: 'staging', expiresAfter: '1d', deletionPolicy: 'Delete' }, []],
  [{ tier: 'preview' }, ['preview-cleanup spec.expiresAfter', 'preview-cleanup spec.deletionPolicy']],
  [{ tier: 'preview', expiresAfter: '1d' }, ['preview-cleanup spec.deletionPolicy']],
  [{ tier: 'preview', expiresAt: FUTURE, deletionPolicy: 'Delete' }, []],
])('the lifetime %j is denied by %j', (spec, denials) => {
  expect(found(spec)).toEqual(denials.map((denial) => `error ${denial}`));
});

describe('production-network', () => {
  const denies = (field, peers) =>
    found({ tier: 'production', network: { [field]: peers } }).some((line) =>
      line.startsWith('error production-network'),
    );
  const cidrs = (...blocks) => blocks.map((cidr) => ({ cidr }));

  test.each([
    [[{ peer: 'anywhere' }], true],
    [[{ peer: 'anywhere', ports: [443] }], true],
    [cidrs('0.0.0.0/0'), true],
    [cidrs('::/0'), true],
    [cidrs('0:0::0/0'), true],
    [cidrs('0.0.0.0/1', '128.0.0.0/1'), true],
    [[{ peer: 'internet' }, ...cidrs('10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16')], true],
    [[{ peer: 'internet' }, ...cidrs('10.0.0.0/8', '172.16.0.0/12')], true],
    [[{ peer: 'internet', ports: [443] }, ...cidrs('10.0.0.0/9', '100.64.0.0/10')], true],
    [[{ peer: 'internet' }, ...cidrs('fd00::/8')], true],
    [[{ peer: 'internet' }, ...cidrs('10.0.0.0/8', '192.168.1.0/24')], false],
    [[{ peer: 'internet', ports: [443] }, { cidr: '10.0.0.0/8', ports: [5432] }, ...cidrs('172.16.0.0/12')], false],
    [[{ peer: 'internet' }], false],
    [cidrs('10.0.0.0/8', '203.0.113.0/24'), false],
    [[{ namespace: 'ingress' }, { environment: 'ops/metrics' }], false],
  ])('takes %j for anywhere: %s', (peers, denied) => {
    expect([denies('allowFrom', peers), denies('allowTo', peers)]).toEqual([denied, denied]);
  });

  test('denies the whole address space however it is cut up', async () => {
    const cut = (cuts) => {
      const blocks = [{ first: 0, prefix: 0 }];
      for (const at of cuts) {
        const [{ first, prefix }] = blocks.splice(at % blocks.length, 1);
        blocks.push({ first, prefix: prefix + 1 }, { first: first + 2 ** (31 - prefix), prefix: prefix + 1 });
      }
      return blocks.map(
        ({ first, prefix }) => `${[24, 16, 8, 0].map((shift) => (first >>> shift) & 255).join('.')}/${prefix}`,
      );
    };
    await fc.assert(
      fc.property(fc.array(fc.nat(), { maxLength: 30, size: 'max' }), (cuts) => denies('allowTo', cidrs(...cut(cuts)))),
      seeded,
    );
  });

  test('denies a platform’s own name for every namespace, at the entry that uses it', () => {
    const platform = extended({
      compositions: [berth.environment({ peers: { mesh: { peers: [{ namespaceSelector: {} }] } } })],
    });
    const request = env({ tier: 'production', network: { allowFrom: [{ namespace: 'a' }, { peer: 'mesh' }] } });
    expect(checkOffline([request], { platform }).found).toEqual(['error production-network spec.network.allowFrom[1]']);
  });

  describe('blames only what is at fault', () => {
    const peers = { nobody: { peers: [] }, mesh: { peers: [{ namespaceSelector: {} }] } };
    const everyone = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'open' },
      spec: { podSelector: {}, egress: [{}] },
    };
    const extend = { creates: [], render: (chart) => void new ApiObject(chart, 'open', everyone) };
    const wide = [{ peer: 'internet' }, ...cidrs('10.0.0.0/8', '172.16.0.0/12')];

    test.each([
      ["another policy's rule", { extend }, [{ namespace: 'a' }], ['spec']],
      ['a default peer', { defaultPeers: { allowTo: ['mesh'] } }, [{ peer: 'nobody' }], ['spec']],
      [
        'an entry after one that renders no rule',
        {},
        [{ peer: 'nobody' }, { peer: 'mesh' }, { namespace: 'a' }],
        ['spec.network.allowTo[1]'],
      ],
      [
        'an entry, and the sum of the rest',
        {},
        [...wide, { cidr: '0.0.0.0/0' }],
        ['spec.network.allowTo', 'spec.network.allowTo[3]'],
      ],
    ])('%s', (_case, options, allowTo, paths) => {
      const platform = extended({ compositions: [berth.environment({ peers, ...options })] });
      const { found } = checkOffline([env({ tier: 'production', network: { allowTo } })], { platform });
      expect(found.toSorted()).toEqual(paths.map((path) => `error production-network ${path}`));
    });
  });

  test('leaves lower tiers alone', () => {
    expect(found({ tier: 'staging', network: { allowTo: [{ peer: 'anywhere' }] } })).toEqual([]);
  });
});

test.each([
  [undefined, undefined, 'baseline'],
  [undefined, 'restricted', 'restricted'],
  ['restricted', 'baseline', 'restricted'],
  ['privileged', 'baseline', 'baseline'],
  ['privileged', undefined, 'privileged'],
])('a platform that enforces Pod Security %s and a request for %s give %s', (level, podSecurity, enforced) => {
  const label = 'pod-security.kubernetes.io/enforce';
  const platform = extended({ compositions: [berth.environment({ labels: level && { [label]: level } })] });
  const { evaluations } = checkOffline([env(podSecurity ? { podSecurity } : {})], { platform });
  expect(evaluations[0].verdict.record.labels[label]).toBe(enforced);
});

describe('tier-downgrade', () => {
  test.each(['active', 'retained'])('keeps a production namespace that is %s in production', (state) => {
    const namespace = recorded({ tier: 'production' }, 'shop', { state });
    expect(found({ tier: 'staging' }, namespace)).toEqual(['error tier-downgrade spec.tier']);
    expect(found({ tier: 'production' }, namespace)).toEqual([]);
  });

  test('lets other tiers go down', () => {
    expect(found({ tier: 'development' }, recorded({ tier: 'staging' }))).toEqual([]);
  });
});

describe('budget', () => {
  const CPU = { small: 2, medium: 8, large: 16 };

  test('admits each request that still fits, in order, and never more than the budget', async () => {
    const sizes = fc.array(fc.constantFrom(...Object.keys(CPU)), { maxLength: 8 });
    await fc.assert(
      fc.property(sizes, fc.nat(6), fc.nat(40), fc.nat(80), (filed, environments, cpu, memory) => {
        const budget = { environments, cpu: `${cpu * 1000}m`, memory: `${memory * 1024}Mi` };
        const { evaluations } = checkOffline([
          team({ budget }),
          ...filed.map((size, index) => env({ size }, `e${index}`)),
        ]);
        let [count, used] = [0, 0];
        for (const [index, size] of filed.entries()) {
          const fits = count < environments && used + CPU[size] <= Math.min(cpu, memory / 2);
          expect(evaluations[index].verdict.type).toBe(fits ? 'accepted' : 'refused');
          if (fits) [count, used] = [count + 1, used + CPU[size]];
        }
      }),
      seeded,
    );
  });

  test.each([
    ['medium', []],
    ['small', []],
    ['large', ['error budget spec.size']],
  ])('lets a medium incumbent that is over the budget become %s with %j', (size, expected) => {
    expect(checkOffline([team({ budget: { cpu: 1 } }), env({ size }), recorded({ size: 'medium' })]).found).toEqual(
      expected,
    );
  });

  test('counts a retained namespace', () => {
    const objects = [team({ budget: { environments: 1 } }), env({}), recorded({}, 'old', { state: 'retained' })];
    expect(checkOffline(objects).found).toEqual(['error budget metadata.name']);
  });
});

describe('a composition', () => {
  const api = berth.defineApi({ kind: 'Lab', description: 'A lab.', spec: { type: 'object', properties: {} } });
  const RBAC = 'rbac.authorization.k8s.io';
  const creates = ['v1/ConfigMap', `${RBAC}/v1/RoleBinding`, 'networking.k8s.io/v1/NetworkPolicy'];
  const map = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
  const binding = (role, subject, kind = 'RoleBinding') => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { name: 'a' },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ name: 'a', ...subject }],
  });
  const judged = (object, drop = ['fences']) => {
    const render = (chart) => void new ApiObject(chart, 'object', object);
    const platform = extended({
      drop,
      compositions: [berth.defineComposition(api, { creates, roles: { viewer: 'view' }, render })],
    });
    const { diagnostics } = checkOffline([team(), manifest('Lab', 'lab', {}, 'pay'), exception({ rule: 'gate' })], {
      platform,
    });
    return diagnostics.filter(({ severity }) => severity === 'error').map(({ rule, message }) => `${rule}: ${message}`);
  };

  test.each([
    [binding('view', { kind: 'ServiceAccount' }, 'ClusterRoleBinding'), /not listed in creates/],
    [map({ name: 'a', namespace: 'kube-system' }), /outside the namespace pay-lab/],
    [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'other' } }, /not the request's own namespace/],
    [binding('cluster-admin', { kind: 'ServiceAccount' }), /neither declared/],
    [binding('view', { kind: 'User' }), /other than the namespace's own/],
    [binding('view', { kind: 'ServiceAccount', namespace: 'ci' }), /other than the namespace's own/],
    [map({}), /no name of its own/],
    [map({ generateName: 'a-' }), /no name of its own/],
    [map({ name: 'a', labels: { 'berth.dev/team': 'ops' } }), /Berth's own marks/],
  ])('that renders %j is stopped by the gate, whatever an exception says', (object, fault) => {
    expect(judged(object)).toEqual([expect.stringMatching(new RegExp(`^gate: .*${fault.source}`))]);
  });

  test('may bind a declared role to its own service account', () => {
    expect(judged(binding('view', { kind: 'ServiceAccount' }))).toEqual([]);
  });

  test('is told of each guardrail that it lacks', () => {
    const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'a' } };
    expect(judged({ ...policy, spec: { policyTypes: ['Ingress'] } }, [])).toEqual([
      'fences: The namespace would have no ResourceQuota.',
      'fences: The namespace would have no LimitRange.',
      'fences: No NetworkPolicy would close Egress for every pod.',
    ]);
  });
});

test.each([{ group: 'system:authenticated' }, { user: 'system:serviceaccount:a:b' }])(
  'the gate withholds %j',
  (subject) => {
    expect(found({ access: [{ ...subject, role: 'viewer' }] })).toEqual(['error gate spec.access[0]']);
  },
);

describe('a rule', () => {
  const judged = (rule) =>
    checkOffline([team(), env({ access: [{ user: 'a', role: 'viewer' }] })], {
      platform: extended({ rules: [berth.defineRule({ name: 'own', description: 'Own.', ...rule })] }),
    });
  const request = () => ({ message: 'No.', remedy: 'Fix it.' });

  test.each([
    ['deny', 'error', 'refused'],
    ['warn', 'warning', 'accepted'],
    [{ warnUntil: FUTURE }, 'warning', 'accepted'],
    [{ warnUntil: PAST }, 'error', 'refused'],
  ])('in the mode %j gives: %s, %s', (mode, severity, verdict) => {
    const report = judged({ mode, request });
    expect([report.found, report.evaluations[0].verdict.type]).toEqual([[`${severity} own spec`], verdict]);
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['returns false', () => false],
    ['is async', async () => undefined],
    ['changes its input', (context) => void context.request.spec.access.pop()],
    [
      'loops',
      () => {
        for (;;);
      },
    ],
  ])('that %s blocks additions, removes nobody, and is named', (_fault, grant) => {
    const report = judged({ grant });
    expect(report.found).toEqual(['error own spec']);
    expect(report.evaluations[0].verdict.problem).toMatchObject({
      reason: 'RuleFailed',
      message: expect.stringContaining('own'),
    });
    expect(inForce(report)).toHaveLength(1);
  });

  test('that ran out of time while the process stood still is heard again, and each finding counts once', () => {
    let paused = false;
    const pauseOnce = () => {
      if (paused) return undefined;
      paused = true;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    };
    const platform = extended({ rules: [berth.defineRule({ name: 'own', description: 'Own.', request: pauseOnce })] });
    const { found } = checkOffline([env({ tier: 'preview', expiresAfter: '1d' })], { platform });
    expect([paused, found]).toEqual([true, ['error preview-cleanup spec.deletionPolicy']]);
  });

  test('that is shipped can be configured or dropped', () => {
    const preview = [env({ tier: 'preview', expiresAfter: '1d' })];
    const softened = extended({ rules: [berth.previewCleanup({ mode: 'warn' })] });
    expect(checkOffline(preview, { platform: softened }).found).toEqual([
      'warning preview-cleanup spec.deletionPolicy',
    ]);
    expect(checkOffline(preview, { platform: extended({ drop: ['preview-cleanup'] }) }).found).toEqual([]);
  });
});

describe('grants', () => {
  test('in force are exactly those asked for that are listed, not locked out and not past their time', async () => {
    const user = fc.constantFrom('a', 'b', 'c');
    const entry = fc.record({
      user,
      role: fc.constantFrom('viewer', 'developer'),
      until: fc.constantFrom(undefined, PAST, FUTURE),
    });
    await fc.assert(
      fc.property(fc.array(entry), fc.uniqueArray(user), fc.uniqueArray(user), (access, listed, locked) => {
        const lockouts = locked.map((name) => manifest('Lockout', name, { subject: { user: name } }));
        const report = checkOffline([
          team({ members: listed.map((name) => ({ user: name })) }),
          env({ access }),
          ...lockouts,
        ]);
        const wanted = access.filter(
          (grant) => listed.includes(grant.user) && !locked.includes(grant.user) && grant.until !== PAST,
        );
        const keys = (grants) => grants.map((grant) => `${grant.user} ${grant.role}`).sort();
        expect(keys(inForce(report))).toEqual([...new Set(keys(wanted))]);
      }),
      seeded,
    );
  });
});

describe('a quantity', () => {
  test.each([
    ['1000m', '1'],
    ['0.5', '500m'],
    ['1024Mi', '1Gi'],
    ['1.5Gi', '1536Mi'],
    ['1e3', '1k'],
    ['1E', '1e18'],
    [2, '2000000u'],
  ])('%s equals %s', (one, other) => {
    expect(parseQuantity(one)).toBeGreaterThan(0n);
    expect(parseQuantity(one)).toBe(parseQuantity(other));
  });

  test.each(['', 'Gi', '1gi', '1 Gi', '1,5', '1K', '1GB', null])('%j is none', (text) => {
    expect(parseQuantity(text)).toBeUndefined();
  });

  test('is the same amount once it is written to a record and read back', async () => {
    await fc.assert(
      fc.property(fc.nat(), fc.constantFrom('', 'k', 'Ki', 'M', 'Mi', 'Gi', 'Ti'), (number, suffix) => {
        const [memory, cpu] = [parseQuantity(number + suffix), parseQuantity(`${number}m`)];
        expect([parseQuantity(formatMemory(memory)), parseQuantity(formatCpu(cpu))]).toEqual([memory, cpu]);
      }),
      { ...seeded, numRuns: 500 },
    );
  });
});

describe('a subject', () => {
  test('fits a pattern just when a regular expression says so', async () => {
    const over = (...letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 });
    await fc.assert(
      fc.property(over('a', 'b', '.', '*'), over('a', 'b', '.'), (pattern, name) => {
        const expression = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
        expect(matchesSubject({ user: pattern }, { user: name })).toBe(expression.test(name));
        expect(matchesSubject({ group: pattern }, { user: name })).toBe(false);
      }),
      { ...seeded, numRuns: 2000 },
    );
  });

  test.each([{ user: 'a/b' }, { group: 'a/b' }, { serviceAccount: 'a/b' }])(
    '%j comes back from RBAC as it was',
    (subject) => {
      expect(fromRbacSubject(toRbacSubject(subject), 'elsewhere')).toEqual(subject);
    },
  );

  test('that is a service account is the same under its user name', () => {
    expect(subjectKey({ user: 'system:serviceaccount:ci:deployer' })).toBe(
      subjectKey({ serviceAccount: 'ci/deployer' }),
    );
  });
});
