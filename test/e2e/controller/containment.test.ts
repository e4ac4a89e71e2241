import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kubectl } from '../../../local/catalog.ts';
import { startPostgres } from '../../../local/postgres.ts';
import { findPrograms } from '../../../local/programs.ts';
import { as } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { contained, leftAre } from '../../support/containment.ts';
import { BERTH_IMAGE } from '../../support/pods/images.ts';
import { NODE_ADDRESS } from '../../support/pods/sandbox.ts';
import { login, PLATFORM, putSecret, query, tenantOf } from '../../support/postgres.ts';
import { berth as command, start } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';
import { isReady, job, objectOf, pod, podSpec, running, workload } from '../../support/workloads.ts';

// The controller is a process here, so that a test can kill it at a chosen write.
const berth = useBerth({ platform: PLATFORM, pods: 'run' });
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  postgres = await startPostgres();
  await berth.cluster.sandbox.admit(Number(new URL(postgres.uri).port));
  await putSecret(berth, 'berth-system/postgres', { uri: postgres.uri });
});
afterAll(() => postgres?.stop());

const SMALL = { resources: { requests: { cpu: '10m' } } };
const small = (more = {}, container = {}) => podSpec(more, { ...SMALL, ...container });
const uids = async (namespace: string) =>
  (await berth.list('Pod', namespace)).map(({ metadata }) => metadata.uid).sort();

/** A server that listens, and so becomes Ready, only once it has logged in to its Database. */
const APP = small(
  {},
  {
    image: BERTH_IMAGE,
    command: [
      'node',
      '-e',
      `process.on('SIGTERM', () => process.exit());
       new (require('pg').Client)(process.env.uri.replace('127.0.0.1', '${NODE_ADDRESS}')).on('error', () => {}).connect()
         .then(() => require('net').createServer().listen(8080));`,
    ],
    envFrom: [{ secretRef: { name: 'orders' } }],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  },
);

/** A developer with an open session, a copied token, and a Database's password and a connection made with it. */
async function leaver({ onTestFinished }, user: string, template = APP) {
  const tenant = await tenantOf(berth, { access: [as('developer', { user })] });
  const { namespace } = tenant;
  await tenant.provision('orders');
  await eventually(() => berth.apply(workload('Deployment', `${namespace}/app`, template)));
  await running(berth, namespace, 'app');

  const flags = [`--as=${user}`, '-n', namespace, '--kubeconfig', berth.cluster.kubeconfig];
  const script = 'cat /var/run/secrets/kubernetes.io/serviceaccount/token; echo; echo open; sleep 600';
  const session = start(
    (await findPrograms(kubectl())).kubectl,
    [...flags, 'exec', 'deployment/app', '--', 'sh', '-c', script],
    {
      env: { KUBECACHEDIR: berth.cluster.directory },
    },
  );
  onTestFinished(() => void session.child.kill());
  await eventually(() => expect(session.stdout + session.stderr).toContain('\nopen'));
  const [token] = session.stdout.split('\n');
  const uri = atob((await berth.cluster.kubectl([...flags, 'get', 'secret/orders', '-o=jsonpath={.data.uri}'])).stdout);
  const connection = await login(uri);
  onTestFinished(() => connection.end());

  const works = (attempt: Promise<unknown>) => attempt.then(Boolean, () => false);
  const holds = async () => ({
    session: session.child.exitCode === null,
    token: (await berth.cluster.request('GET', '/api', undefined, { token })).status === 200,
    password: await works(query(uri, 'SELECT 1')),
    connection: await works(connection.query('SELECT 1')),
  });
  expect(await holds()).toEqual({ session: true, token: true, password: true, connection: true });

  /** Looks at the workload and at the Lockout until that says Contained, and fails if it does too early. */
  const untilContained = async () => {
    const serving = [];
    await eventually(
      async () => {
        serving.push((await berth.list('Pod', namespace)).some(isReady));
        // Using the token keeps it in the API server's cache, as its thief would.
        await berth.cluster.request('GET', '/api', undefined, { token });
        return (
          (await berth.get('Lockout', user)).status.conditions?.some(
            ({ type, status }) => type === 'Contained' && status === 'True',
          ) ?? false
        );
      },
      { timeout: 170_000 },
    );
    expect(await holds()).toEqual({ session: false, token: false, password: false, connection: false });
    expect(serving).not.toContain(false);
    await running(berth, namespace, 'app');
    expect(await query((await tenant.secret('orders')).uri, 'SELECT 1')).toHaveLength(1);
    await berth.gone('RoleBinding', `${namespace}/berth:containment:controller`);
  };
  return {
    ...tenant,
    holds,
    untilContained,
    restarts: async () => (await berth.list('ReplicaSet', namespace)).length - 1,
  };
}

describe.concurrent('a Lockout', () => {
  test('with no options ends the session, the token and the password, and only then is Contained', async (context) => {
    const [ann, bystander] = await Promise.all([
      leaver(context, 'ann'),
      tenantOf(berth, { access: [as('viewer', { user: 'ann' })] }),
    ]);
    await eventually(() => berth.apply(workload('Deployment', `${bystander.namespace}/app`, small())));
    await running(berth, bystander.namespace, 'app');
    const untouched = await uids(bystander.namespace);

    const input = JSON.stringify(objectOf('berth.dev/v1alpha1/Lockout', 'ann', { spec: { subject: { user: 'ann' } } }));
    const { stdout } = await command(['plan', '-', '--platform', PLATFORM, '--kubeconfig', berth.cluster.kubeconfig], {
      input,
    });
    expect(stdout).toMatch(
      new RegExp(
        `Containment\\n  Environment ${ann.team}/dev\\n.*\\n~ +rotates Secret/orders\\n~ +restarts Deployment/app\\n\\n`,
      ),
    );

    await berth.file('Lockout', 'ann', { subject: { user: 'ann' } });
    await ann.untilContained();
    expect(await ann.restarts()).toBe(1);
    expect(await uids(bystander.namespace)).toEqual(untouched);
    expect(await berth.revocations(ann.namespace)).toMatchObject([
      { mayHold: ['Sessions', 'Tokens', 'Secrets', 'Credentials'] },
    ]);
    expect(await berth.revocations(bystander.namespace)).toMatchObject([{ mayHold: [] }]);
  });

  test('covers an earlier removal, and replaces a mounted password again once the session that could see it has ended', async (context) => {
    const mounting = { ...APP, volumes: [{ name: 'orders', secret: { secretName: 'orders' } }] };
    const bob = await leaver(context, 'bob', mounting);
    const before = await uids(bob.namespace);
    await berth.file('Environment', `${bob.team}/dev`, {});
    await berth.ready('Environment', `${bob.team}/dev`);
    await berth.file('Lockout', 'bob', { subject: { user: 'bob' }, contain: 'None' });
    const { conditions } = await contained(berth, 'bob', 'NotAsked');
    expect(conditions.at(-1).message).toContain('may still hold Sessions, Tokens, Secrets, Credentials');
    expect([await uids(bob.namespace), await bob.holds()]).toEqual([
      before,
      { session: true, token: true, password: true, connection: true },
    ]);

    const { uri: first } = await bob.secret('orders');
    await berth.file('Lockout', 'bob', { subject: { user: 'bob' }, contain: 'Safe' });
    const second = await eventually(async () => {
      const { uri } = await bob.secret('orders');
      return uri !== first && uri;
    });
    await bob.untilContained();
    await expect(query(second, 'SELECT 1')).rejects.toThrow('password authentication failed');
    expect(await bob.restarts()).toBe(2);
  });

  test('leaves and names what it cannot replace safely, keeps to a disruption budget, and replaces all of it under Force', async () => {
    const { namespace } = await tenantOf(berth, { access: [as('developer', { user: 'cy' })] });
    const id = (name: string) => `${namespace}/${name}`;
    const recreate = { strategy: { type: 'Recreate' }, replicas: 2 };
    await eventually(() => berth.apply(pod(id('bare'), {}, SMALL)));
    for (const object of [
      job(id('batch'), small()),
      job(id('done'), small({}, { command: ['true'] })),
      workload('StatefulSet', id('single'), small()),
      workload('StatefulSet', id('pair'), small(), { replicas: 2 }),
      workload('DaemonSet', id('agent'), small(), {
        updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      }),
      workload('Deployment', id('recreated'), small(), recreate),
      workload('Deployment', id('budgeted'), small(), recreate),
      objectOf('policy/v1/PodDisruptionBudget', id('all'), {
        spec: { maxUnavailable: 0, selector: { matchLabels: { app: 'budgeted' } } },
      }),
      objectOf('v1/Secret', id('forever'), {
        type: 'kubernetes.io/service-account-token',
        metadata: { annotations: { 'kubernetes.io/service-account.name': 'default' } },
      }),
    ])
      await berth.apply(object);
    const before = await eventually(async () => {
      const pods = await berth.list('Pod', namespace);
      return pods.filter(isReady).length === 10 && pods.some(({ status }) => status.phase === 'Succeeded') && pods;
    });
    const token = atob((await berth.get('Secret', id('forever'))).data.token);
    const survivors = async () => {
      const now = await uids(namespace);
      return before
        .filter(({ metadata }) => now.includes(metadata.uid))
        .map(({ metadata }) => metadata.name.split('-')[0]);
    };

    await berth.file('Lockout', 'cy', { subject: { user: 'cy' } });
    await leftAre(
      berth,
      'cy',
      'Pod/bare the team',
      'Job/batch the team',
      'StatefulSet/single the team',
      'Deployment/budgeted Berth',
    );
    expect(await survivors()).toEqual(['bare', 'batch', 'budgeted', 'budgeted', 'single']);
    await contained(berth, 'cy', 'Containing');

    await berth.file('Lockout', 'cy', { subject: { user: 'cy' }, contain: 'Force' });
    await contained(berth, 'cy');
    expect(await survivors()).toEqual([]);
    expect((await berth.cluster.request('GET', '/api', undefined, { token })).status).toBe(401);
    for (const [app, count] of Object.entries({ single: 1, pair: 2, agent: 1, recreated: 2, budgeted: 2 }))
      await running(berth, namespace, app, count);
  });
});

test('a controller that is killed after each of its writes contains all the same, and does nothing twice', async (context) => {
  const dee = await leaver(context, 'dee');
  await berth.settled();
  const from = berth.writes().length;
  const isStep = ({ write, path }) => write && !/\/(events|status)(\/|$)/.test(path);
  let held = berth.proxy.holdReply(isStep, { times: 1 });
  await berth.file('Lockout', 'dee', { subject: { user: 'dee' } });

  const finished = dee.untilContained().then(() => 'finished');
  let kills = 0;
  while ((await Promise.race([held.reached, finished])) !== 'finished') {
    await berth.killControllers();
    held.release();
    held = berth.proxy.holdReply(isStep, { times: 1 });
    await berth.restart();
    kills++;
  }
  held.release();

  const stored = berth
    .writes()
    .slice(from)
    .filter(({ status }) => status < 300);
  const passwords = stored
    .filter(({ path }) => path.endsWith('/secrets/orders'))
    .map(({ body }) => JSON.parse(body).data.password);
  expect([new Set(passwords).size, await dee.restarts(), (await berth.revocations(dee.namespace)).length]).toEqual([
    1, 1, 1,
  ]);
  expect(kills).toBeGreaterThanOrEqual(8);
});
