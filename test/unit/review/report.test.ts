import { Ajv } from 'ajv';
import * as fc from 'fast-check';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { parseFailOn, parseScope } from '../../../cli/run/review.ts';
import { secretsNamedBy } from '../../../engine/containment/secrets.ts';
import { commonPorts } from '../../../engine/network/intersection.ts';
import { plain } from '../../../output/colour.ts';
import { SECTIONS } from '../../../review/concerns.ts';
import { toCsv, toJsonLines } from '../../../review/formats/data.ts';
import { toPolicyReports } from '../../../review/formats/policy-report.ts';
import { toTable } from '../../../review/formats/table.ts';
import { buildReport } from '../../../review/model/build.ts';
import { AS_SHOWN, hostileSample } from '../../support/hostile-names.ts';
import { manifest, NOW } from '../../support/offline.ts';
import { binding, clusterRole, daysFromNow, Sample } from '../../support/sample-cluster.ts';
import { smallFleet } from '../../support/sample-fleets.ts';

const reportOf = (sample: Sample, options = {}) => buildReport(sample.inventory(), parseScope(options, NOW));
const concernsOf = (sample: Sample, options = {}) => reportOf(sample, options).attention.map(({ concern }) => concern);
const text = (pieces: Iterable<string>) => [...pieces].join('');
const shop = () => new Sample().team('shop');
const ANA = { user: 'ana' };

test('the report does not depend on the order in which objects were read', async () => {
  const sample = smallFleet();
  const shuffled = fc.shuffledSubarray(sample.objects, { minLength: sample.objects.length });
  const scopes = fc.constantFrom({}, { user: 'leaver@example.com', groups: ['payments-devs'] });
  const alike = fc.property(shuffled, scopes, (objects, scope) => {
    expect(buildReport(sample.inventory(objects), scope)).toEqual(buildReport(sample.inventory(), scope));
  });
  await fc.assert(alike, { seed: 8, numRuns: 20 });
});

describe('what needs attention', () => {
  const dev = (entry = {}) => shop().environment('shop/dev', { access: [{ ...ANA, role: 'viewer', ...entry }] });

  test('is nothing where all is as requested, and a chart binds its own service account', () => {
    expect(
      concernsOf(dev().add(binding('shop-dev/chart', 'berth:viewer', [{ serviceAccount: 'shop-dev/app' }]))),
    ).toEqual([]);
  });

  test('includes a binding that outlives its until, its request or a Lockout', () => {
    const why = (sample: Sample, objects?) =>
      buildReport(sample.inventory(objects), {}).access.flatMap(({ overdue }) => overdue ?? []);
    const orphaned = dev();
    expect(why(dev({ until: daysFromNow(-1) }))).toEqual([`it ended at ${daysFromNow(-1)}`]);
    expect(
      why(
        orphaned,
        orphaned.objects.filter(({ kind }) => kind !== 'Environment'),
      ),
    ).toEqual(['its request was deleted']);
    expect(why(dev().add(manifest('Lockout', 'gone', { subject: ANA })))).toEqual(['the Lockout gone names it']);
    expect(concernsOf(dev({ until: daysFromNow(-1) }))).toEqual(['overdue']);
  });

  test("includes someone who was slipped into a binding of Berth's, or of Kubernetes' own", () => {
    const sample = dev();
    sample.objects
      .find(({ metadata }) => metadata.name === 'berth:viewer' && metadata.namespace)
      .subjects.push({ kind: 'User', name: 'eve' });
    const subjects = [{ group: 'system:masters' }, { user: 'eve' }, { group: 'system:authenticated' }];
    sample.add(
      binding('cluster-admin', 'cluster-admin', subjects, {
        labels: { 'kubernetes.io/bootstrapping': 'rbac-defaults' },
      }),
    );
    expect(reportOf(sample).attention.map(({ concern, about }) => `${concern} ${about}`)).toEqual([
      'escalation group system:authenticated',
      'foreign user eve',
      'cluster-wide user eve',
    ]);
  });

  test('includes a residual only while its binding still lets the subject in', () => {
    const through = { outcome: 'Residual', residual: ['RoleBinding/berth:viewer'], groups: ['devs'] };
    const removed = (access) => shop().environment('shop/dev', { access }).revocation('shop/dev', ANA, 1, through);
    const devs = [{ group: 'devs', role: 'viewer' }];
    expect(concernsOf(removed(devs))).toEqual(['residual']);
    expect(concernsOf(removed([{ group: 'others', role: 'viewer' }]))).toEqual([]);
    expect(concernsOf(removed(devs).add(manifest('Lockout', 'ana', { subject: ANA, groups: [] })))).toEqual([
      'containing',
    ]);
  });

  test('includes unchecked groups until a Lockout names them, and then what they allow', () => {
    const sample = shop()
      .environment('shop/dev', { access: [{ group: 'devs', role: 'viewer' }] })
      .revocation('shop/dev', ANA, 1, { outcome: 'GroupsUnchecked', uncheckedGroups: ['devs'] });
    expect(concernsOf(sample)).toEqual(['unchecked']);
    expect(concernsOf(sample.add(manifest('Lockout', 'blank', { subject: ANA, groups: null })))).toEqual([
      'containing',
      'unchecked',
    ]);
    expect(concernsOf(sample.add(manifest('Lockout', 'ana', { subject: ANA, groups: ['devs'] })))).toEqual([
      'lockout',
      'containing',
    ]);
  });
});

test('exceptions are listed by when they lapse, however the time is written, with the lapsed ones last', () => {
  const untils = {
    past: daysFromNow(-1),
    far: daysFromNow(90),
    second: '2030-01-02T01:00:00Z',
    first: '2030-01-02T09:00:00+09:00',
  };
  const exceptions = Object.entries(untils).map(([name, until]) =>
    manifest('PolicyException', name, { rule: 'budget', team: 'shop', reason: 'Test', until }),
  );
  expect(reportOf(shop().add(...exceptions)).exceptions.map(({ name, state }) => `${name} ${state}`)).toEqual([
    'first expiring',
    'second expiring',
    'far active',
    'past lapsed',
  ]);
});

describe('filters', () => {
  const placesOf = (options) => [
    ...new Set(reportOf(smallFleet(), options).access.map(({ namespace = '*' }) => namespace)),
  ];

  test('a team or a request keeps what reaches it: cluster-wide access and the owners too', () => {
    expect(placesOf({ team: 'storefront' })).toEqual(['*', 'storefront', 'storefront-staging', 'storefront-web']);
    expect(placesOf({ request: 'payments/checkout-dev' })).toEqual(['*', 'payments', 'payments-checkout-dev']);
    expect(reportOf(smallFleet(), { request: 'web' }).exceptions).toEqual([]);
  });

  test('a request that is long gone is still found by its revocations', () => {
    expect(reportOf(shop().revocation('shop/gone', ANA, 9), { request: 'gone' }).revocations).toHaveLength(1);
  });

  test.each([
    [{ since: '2029-12-28', until: '2029-12-28' }, 2],
    [{ since: '2029-12-28T17:48:01+01:00' }, 0],
    [{ since: '12d' }, 3],
    [{ until: '12d' }, 2],
  ])('the period %j holds %i revocations', (options, amount) => {
    expect(reportOf(smallFleet(), options).revocations).toHaveLength(amount);
  });

  test.each([
    [{ since: '31/01/2030' }, 'is not a time'],
    [{ since: '2030-02-30' }, 'is not a time'],
    [{ since: '1d', until: '2d' }, 'is after --until'],
    [{ user: [''] }, '--user is empty'],
    [{ team: ' ' }, '--team is empty'],
    [{ user: ['ana', 'bo'] }, 'takes one person'],
    [{ team: 'a', request: 'b/c' }, 'Both a and b'],
    [{ request: 'nope' }, 'There is no request nope'],
  ])('%j is refused', (options, message) => expect(() => reportOf(shop(), options)).toThrow(message));

  test('--fail-on takes concerns and severities, and refuses what could never fail', () => {
    const chosen = parseFailOn(['High, retained'], {});
    const some = ['access', 'guard', 'retained', 'foreign', 'warning'];
    expect(some.filter((concern) => chosen.has(concern))).toEqual(['access', 'guard', 'retained']);
    expect(parseFailOn(['medium'], {})).toContain('residual');
    expect(() => parseFailOn(['residuals'], {})).toThrow('does not know "residuals"');
    expect(() => parseFailOn(['access'], {})).toThrow('Add --user or --group');
  });
});

describe('one person', () => {
  test('is reached through the groups that Kubernetes gives every caller and every service account', () => {
    const sample = shop().add(
      binding('shop/all', 'berth:viewer', [{ group: 'system:authenticated' }]),
      binding('shop/bots', 'berth:viewer', [{ group: 'system:serviceaccounts:ci' }]),
      binding('shop/bot', 'berth:viewer', [{ serviceAccount: 'ci/bot' }]),
    );
    const ways = (user: string) => reportOf(sample, { user: [user] }).access.map((line) => line.binding.split('/')[1]);
    expect([ways('ana'), ways('system:serviceaccount:ci:bot')]).toEqual([['all'], ['all', 'bots', 'bot']]);
  });

  test('with a misspelt name is not passed off as someone without access', () => {
    const { notes } = reportOf(smallFleet(), { user: ['Leaver@example.com'] });
    expect(notes[0]).toMatch(/No binding .* Leaver@example.com.* Some name the user leaver@example.com/);
  });

  test('could have read Secrets through a pod, or a role that is gone, but not as a viewer', () => {
    const sample = shop()
      .add(
        clusterRole('jobs', [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['create'] }]),
        binding('shop-a/jobs', 'jobs', [ANA]),
      )
      .revocation('shop/b', ANA, 1, { role: 'viewer' })
      .revocation('shop/c', ANA, 1, { role: 'dropped' })
      .revocation('shop/d', ANA, 50);
    const places = (options) =>
      reportOf(sample, { user: ['ana'], ...options }).secrets.map(({ namespace }) => namespace);
    expect([places({}), places({ since: '30d' })]).toEqual([
      ['shop-a', 'shop-c', 'shop-d'],
      ['shop-a', 'shop-c'],
    ]);
  });

  test('every way in which a pod refers to a Secret gives its name, and nothing else does', () => {
    const spec = {
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { secretName: 'no' },
      containers: [{ name: 'no', envFrom: [{ secretRef: { name: 'env' } }, { configMapRef: { name: 'no' } }] }],
      initContainers: [
        { env: [{ name: 'secretName', value: 'no' }, { valueFrom: { secretKeyRef: { name: 'key' } } }] },
      ],
      volumes: [
        { name: 'no', secret: { secretName: 'volume' } },
        { projected: { sources: [{ secret: { name: 'projected' } }] } },
      ],
    };
    const deployment = { metadata: { annotations: { secretName: 'no' } }, spec: { template: { spec } } };
    expect([...secretsNamedBy(deployment)]).toEqual(['pull', 'env', 'key', 'volume', 'projected']);
  });
});

describe('network paths', () => {
  const pathsOf = (allowTo, allowFrom) =>
    reportOf(
      shop().environment('shop/a', { network: { allowTo } }).environment('shop/b', { network: { allowFrom } }),
    ).network.map(({ from, to, ports, open }) => `${from.name} ${open ? '->' : '-x'} ${to.name} ${ports}`);

  test.each([
    [[], [], []],
    [[{ environment: 'b' }], [{ namespace: 'shop-a', ports: [80] }], ['shop-a -> shop-b 80']],
    [[{ environment: 'b', ports: [80] }], [], ['shop-a -x shop-b 80']],
    [
      [{ environment: 'b', ports: [53], protocol: 'UDP' }],
      [{ environment: 'a', ports: [53] }],
      ['shop-a -x shop-b 53,53/UDP'],
    ],
    [[{ peer: 'anywhere' }], [{ environment: 'a' }], ['shop-a -> anywhere all', 'shop-a -> shop-b all']],
    [[{ peer: 'internet' }, { environment: 'gone' }], [], ['shop-a -> internet all', 'shop-a -x shop/gone all']],
  ])('allowTo %j and allowFrom %j give %j', (allowTo, allowFrom, paths) =>
    expect(pathsOf(allowTo, allowFrom)).toEqual(paths),
  );

  test('a port is open exactly when both ends open it', async () => {
    const rule = fc.record({
      port: fc.integer({ min: 1, max: 6 }),
      more: fc.nat(3),
      protocol: fc.constantFrom('TCP', 'UDP'),
    });
    const rules = fc.array(
      rule.map(({ port, more, protocol }) => ({ port, endPort: port + more, protocol })),
      { maxLength: 3 },
    );
    const opens = (ports, at: number) =>
      ports?.length === 0 ||
      Boolean(ports?.some(({ port, endPort, protocol }) => protocol === 'TCP' && port <= at && at <= endPort));
    const agrees = fc.property(
      rules,
      rules,
      fc.integer({ min: 1, max: 9 }),
      (one, other, at) => opens(commonPorts(one, other), at) === (opens(one, at) && opens(other, at)),
    );
    await fc.assert(agrees, { seed: 8, numRuns: 500 });
  });
});

test('the overview gives up columns to fit a terminal, and one section never does', () => {
  const header = (width?: number, section?) =>
    /^.*SUBJECT +WHERE.*ORIGIN.*$/m
      .exec(text(toTable(reportOf(smallFleet()), { paint: plain, width }, section)))[0]
      .replace(/ +/g, ' ');
  expect(header(140)).toBe('SUBJECT WHERE ROLE ORIGIN SINCE UNTIL');
  expect(header()).toBe('TYPE SUBJECT WHERE ROLE CAN ORIGIN SINCE UNTIL THROUGH');
  expect(header(140, 'access')).toBe(header());
});

test('at 80 columns, the columns that do not fit go below their row, whole', () => {
  const report = reportOf(smallFleet());
  const tables = text(toTable(report, { paint: plain, width: 80 })).split('\nNote:')[0];
  expect(tables.split('\n').filter((line) => line.length > 80)).toEqual([]);
  expect(report.attention.length).toBeGreaterThan(0);
  for (const { message } of report.attention) expect(tables.replace(/\n +/g, ' ')).toContain(message);
});

describe('a hostile name stays text', () => {
  const report = reportOf(hostileSample());
  const expectInert = (output: string) => expect(output.replace(/\r?\n/g, '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);

  test('in the table', () => {
    const output = text(toTable(report, { paint: plain }));
    for (const name of AS_SHOWN) expect(output).toContain(`   ${name}   `);
    expectInert(output);
  });

  test('in JSON, which gives it back exactly', () => {
    const output = text(toJsonLines(report));
    expect(JSON.parse(output)).toEqual(report);
    expectInert(output);
  });

  test('in CSV, where no cell starts a formula, whichever separator the spreadsheet expects', () => {
    for (const section of SECTIONS) {
      const output = text(toCsv(report, section));
      const rows = output
        .trimEnd()
        .split('\r\n')
        .map((row) => row.match(/"(?:[^"]|"")*"/g));
      expect(new Set(rows.map((row) => row.length)).size).toBe(1);
      expect(output).not.toMatch(/(^|[,;])[" ]*[=+\-@]/m);
      expectInert(output);
    }
    expect(text(toCsv(report))).toContain('"user","\'=HYPERLINK(""x"")","shop"');
  });

  test('in a policy report', () => {
    const output = text(toPolicyReports(report));
    const messages = loadAll(output).flatMap((document) => document.results.map(({ message }) => message));
    for (const name of AS_SHOWN) expect(messages).toContainEqual(expect.stringContaining(`user ${name}: Holds`));
    expectInert(output);
  });
});

describe('policy reports', () => {
  const closed = (properties: object, required: string[] = []) => ({
    type: 'object',
    properties,
    required,
    additionalProperties: false,
  });
  const all = (schema: object, names: string) => Object.fromEntries(names.split(' ').map((name) => [name, schema]));
  const string = { type: 'string' };
  // The fields of wgpolicyk8s.io/v1alpha2 that every release of its CRDs has.
  const result = closed(
    {
      ...all(string, 'source policy rule category message'),
      result: { enum: ['pass', 'fail', 'warn', 'error', 'skip'] },
      severity: { enum: ['high', 'medium', 'low'] },
      scored: { type: 'boolean' },
      timestamp: closed(all({ type: 'integer' }, 'seconds nanos'), ['seconds', 'nanos']),
      resources: { type: 'array', items: closed(all(string, 'apiVersion kind name namespace uid')) },
      properties: { type: 'object', additionalProperties: string },
    },
    ['policy'],
  );
  const validate = new Ajv().compile(
    closed({
      apiVersion: { const: 'wgpolicyk8s.io/v1alpha2' },
      kind: { enum: ['PolicyReport', 'ClusterPolicyReport'] },
      metadata: { type: 'object' },
      summary: closed(all({ type: 'integer' }, 'pass fail warn error skip')),
      results: { type: 'array', items: result },
    }),
  );
  const reportsOf = (sample: Sample) => loadAll(text(toPolicyReports(reportOf(sample))));
  const tallies = (reports) =>
    reports.map(
      ({ metadata: { namespace = '*', name }, summary: { pass, fail, warn } }) =>
        `${namespace}/${name} ${[pass, fail, warn]}`,
    );

  test("use only the working group's fields, and go to each team", () => {
    const reports = reportsOf(smallFleet());
    for (const report of reports) expect(validate(report) || validate.errors).toBe(true);
    expect(tallies(reports)).toEqual([
      '*/berth-review 0,0,1',
      'payments/berth-review 1,1,3',
      'storefront/berth-review 2,4,0',
    ]);
  });

  test('are split before they outgrow an object, and are written when there is nothing to say', () => {
    const crowd = Array.from({ length: 501 }, (_, n) => ({ user: `user${n}` }));
    expect(tallies(reportsOf(shop().add(binding('shop/crowd', 'berth:viewer', crowd))))).toEqual([
      '*/berth-review 0,0,0',
      'shop/berth-review 0,500,0',
      'shop/berth-review-2 0,1,0',
    ]);
  });
});
