import { describe, expect, test } from 'vitest';
import { useBerth } from '../../support/berth.ts';
import { statusObject } from '../../support/proxy.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();

const condition = (object, type) => object.status.conditions.find((each) => each.type === type);

describe.concurrent('a malformed request is refused by the CRD, with the field named', () => {
  test.for([
    [{ size: 'huge' }, 'spec.size'],
    [{ tier: 'prod' }, 'spec.tier'],
    [{ acess: [] }, 'spec.acess'],
    [{ access: [{ role: 'viewer' }] }, /spec\.access\[0\].*set exactly one of user, group, serviceAccount/],
    [{ access: [{ user: 'a', group: 'b', role: 'viewer' }] }, /spec\.access\[0\].*set exactly one/],
    [{ access: [{ group: '', role: 'viewer' }] }, 'spec.access[0].group'],
    [{ access: [{ user: 'a', role: 'admin' }] }, 'spec.access[0].role'],
    [{ access: [{ serviceAccount: 'ci', role: 'viewer' }] }, 'spec.access[0].serviceAccount'],
    [{ access: [{ user: 'a', role: 'viewer', until: '2099-01-01' }] }, 'spec.access[0].until'],
    [
      { access: Array.from({ length: 201 }, (_, index) => ({ user: `u${index}`, role: 'viewer' })) },
      /spec\.access.*200/,
    ],
    [{ expiresAt: '2099-01-01T00:00:00+99:99' }, 'spec.expiresAt'],
    [{ expiresAfter: '3 days' }, 'spec.expiresAfter'],
    [{ expiresAfter: '1h', expiresAt: '2099-01-01T00:00:00Z' }, 'set at most one of expiresAfter, expiresAt'],
    [{ network: { allowTo: [{ ports: [443] }] } }, /spec\.network\.allowTo\[0\].*set exactly one/],
    [{ network: { allowTo: [{ peer: 'internet', ports: [] }] } }, 'spec.network.allowTo[0].ports'],
    [{ network: { allowFrom: [{ namespace: 'a', ports: [70_000] }] } }, 'spec.network.allowFrom[0].ports[0]'],
  ])('%#: %j', async ([spec, named]) => {
    await expect(berth.file('Environment', 'default/malformed', spec)).rejects.toThrow(named);
  });

  test('and so is a change to its namespace', async () => {
    await berth.file('Environment', 'default/fixed');
    await expect(berth.file('Environment', 'default/fixed', { namespace: 'other' })).rejects.toThrow(
      /spec\.namespace.*cannot be changed/,
    );
  });
});

describe.concurrent('a request that cannot be served', () => {
  test('waits for its Team, stalls only after a minute, and recovers when the Team comes', async () => {
    await berth.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'early' } });
    await berth.file('Environment', 'early/web');
    const waiting = await berth.reason('Environment', 'early/web', 'TeamNotFound', 'There is no Team early');
    expect(condition(waiting, 'Reconciling').status).toBe('True');

    // The minute is counted from the stored condition, so that a restart does not start it again.
    const index = waiting.status.conditions.indexOf(condition(waiting, 'Reconciling'));
    const value = new Date(Date.now() - 58_000).toISOString().replace(/\.\d+/, '');
    await berth.patch('Environment', 'early/web?status', [
      { op: 'replace', path: `/status/conditions/${index}/lastTransitionTime`, value },
    ]);
    await eventually(
      async () => condition(await berth.get('Environment', 'early/web'), 'Stalled')?.reason === 'TeamNotFound',
    );
    expect(await berth.get('Namespace', 'early-web')).toBeUndefined();

    await berth.file('Team', 'early');
    await berth.ready('Environment', 'early/web');
  });

  test.for([
    ['a'.repeat(60), {}, 'InvalidName', '63 characters'],
    ['web.v2', {}, 'InvalidName', 'letters, digits and dashes'],
    ['system', { namespace: 'kube-system' }, 'NamespaceTaken', 'berth.dev/adopt'],
    ['home', { namespace: 'berth-system' }, 'NamespaceTaken', 'Berth itself'],
    ['squat', { namespace: 'someone-elses-future-name' }, 'NamespaceNotFound', 'spec.namespace'],
    ['wide', { network: { allowTo: [{ cidr: '10.1.2.3/8' }] } }, 'Refused', 'spec.network.allowTo[0].cidr'],
    [
      'busy',
      { network: Object.fromEntries(['allowFrom', 'allowTo'].map((key) => [key, Array(51).fill({ namespace: 'a' })])) },
      'Refused',
      '100',
    ],
  ])('says why, harms no neighbour and can be deleted: %s', async ([name, spec, reason, message]) => {
    const team = await berth.team();
    await berth.file('Environment', `${team}/${name}`, { ...spec, deletionPolicy: 'Delete' });
    await berth.file('Environment', `${team}/good`);
    await berth.reason('Environment', `${team}/${name}`, reason, message);
    await berth.ready('Environment', `${team}/good`);
    await berth.remove('Environment', `${team}/${name}`);
    await berth.gone('Environment', `${team}/${name}`);
    expect(
      berth.writes().filter(({ path }) => path.includes(`/namespaces/${spec.namespace ?? `${team}-${name}`}`)),
    ).toEqual([]);
  });

  test("does not share a namespace with another team's request of the same spelling", async () => {
    await berth.file('Team', 'pay');
    await berth.ready('Team', 'pay');
    await berth.file('Environment', 'pay/eu-web', { deletionPolicy: 'Delete' });
    await berth.ready('Environment', 'pay/eu-web');
    await berth.file('Team', 'pay-eu');
    await berth.ready('Team', 'pay-eu');
    await berth.file('Environment', 'pay-eu/web');
    await berth.file('Environment', 'pay/eu');
    await berth.reason('Environment', 'pay-eu/web', 'NamespaceTaken', 'Environment pay/eu-web');
    await berth.reason('Environment', 'pay/eu', 'NamespaceTaken', 'Team pay-eu');

    await berth.remove('Environment', 'pay/eu-web');
    await berth.ready('Environment', 'pay-eu/web');
  });
});

describe('a failing write', () => {
  test.for([
    [500, 'Retrying', 'Reconciling'],
    [409, 'Retrying', 'Reconciling'],
    [403, 'Forbidden', 'Stalled'],
    [422, 'Rejected', 'Stalled'],
  ])('with %i reads %s, in no words of the server, and heals', async ([code, reason, type]) => {
    const team = await berth.team();
    const body = {
      ...statusObject(code, 'upstream-canary', 'upstream-canary'),
      details: { causes: [{ field: 'upstream-canary', message: 'upstream-canary' }] },
    };
    const failure = berth.proxy.answer({ write: true, path: `${team}-web/resourcequotas` }, { status: code, body });
    await berth.file('Environment', `${team}/web`, { access: [{ group: 'devs', role: 'viewer' }] });
    const failed = await berth.reason('Environment', `${team}/web`, reason, `ResourceQuota ${team}-web/berth: ${code}`);

    expect(condition(failed, type).status).toBe('True');
    expect(failed.status.access).toMatchObject([{ group: 'devs', state: 'Pending' }]);
    expect(await berth.list('RoleBinding', `${team}-web`)).toEqual([]);
    const events = await eventually(async () =>
      (await berth.list('Event', team)).length > 0 ? berth.list('Event', team) : false,
    );
    expect(JSON.stringify([failed, events]) + berth.logs() + (await berth.controller().metrics())).not.toContain(
      'upstream-canary',
    );
    failure.remove();
    await berth.ready('Environment', `${team}/web`);
  });

  test("leaves no message behind once it heals, keeps a third party's condition, and then rests", async () => {
    const team = await berth.team();
    const id = `${team}/web`;
    const failure = berth.proxy.answer({ write: true, path: `${team}-web/limitranges` }, { status: 500 });
    await berth.file('Environment', id);
    await berth.reason('Environment', id, 'Retrying');
    const foreign = { type: 'Scanned', status: 'True', reason: 'Clean' };
    await berth.patch('Environment', `${id}?status`, [{ op: 'add', path: '/status/conditions/-', value: foreign }]);
    failure.remove();

    const healed = await berth.ready('Environment', id);
    expect(healed.status.conditions).toEqual([expect.objectContaining({ type: 'Ready', status: 'True' }), foreign]);
    expect(JSON.stringify(healed.status)).not.toContain('500');
    await berth.restart();
    await berth.settled();
    expect((await berth.get('Environment', id)).metadata.resourceVersion).toBe(healed.metadata.resourceVersion);
  });
});

test('kubectl explains the fields and lists the requests with their state', async () => {
  const team = await berth.team();
  await berth.file('Environment', `${team}/web`);
  await berth.ready('Environment', `${team}/web`);
  const { stdout } = await berth.cluster.kubectl(['get', 'envs', '-n', team]);
  expect(stdout).toMatch(
    new RegExp(`NAME +TIER +SIZE +TARGET +READY +REASON +AGE\nweb +development +small +${team}-web +True +Reconciled`),
  );
  await eventually(async () => {
    expect((await berth.cluster.kubectl(['explain', 'environment.spec.access.until'])).stdout).toContain(
      'When this grant ends',
    );
  });
});
