import { beforeAll, describe, expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { controllerRules } from '../../../install/controller-rights.ts';
import { useBerth } from '../../support/berth.ts';
import { expectNoCanary, outwardText } from '../../support/outward.ts';
import { putSecret, readSecret, tenantOf } from '../../support/postgres.ts';
import { berth as cli } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const PLATFORM = 'test/platforms/secrets.ts';
const LICENCE = 'licenceCanary6e40bd';
const OWN = 'requestCanary1d97aa';
const CANARIES = [LICENCE, OWN, 'literalCanary29ab64', 'thrownCanary83c1f7'];
const berth = useBerth({ platform: PLATFORM });

const setRegistry = (auths: string) =>
  putSecret(berth, 'berth-system/registry', { '.dockerconfigjson': auths }, 'kubernetes.io/dockerconfigjson');

beforeAll(async () => {
  await setRegistry('{"auths":{}}');
  await putSecret(berth, 'berth-system/licence', { key: LICENCE });
});

async function vault() {
  const { team, namespace, secret } = await tenantOf(berth);
  const id = `${team}/keys`;
  await putSecret(berth, `${team}/own`, { key: OWN });
  const file = (spec = {}) => berth.file('Vault', id, { environment: 'dev', source: 'own', ...spec });
  const values = () => secret('keys');
  const provision = (spec = {}) => file(spec).then(() => berth.ready('Vault', id).then(values));
  return { team, namespace, id, file, values, provision };
}

test('a namespace that was released can be adopted again, with the pull Secret that Berth left there', async () => {
  const { team, namespace } = await tenantOf(berth);
  await berth.remove('Environment', `${team}/dev`);
  await berth.gone('Environment', `${team}/dev`);
  expect(await cli(['release', namespace, '--kubeconfig', berth.cluster.kubeconfig])).toMatchObject({ code: 0 });
  await berth.patch('Namespace', namespace, { metadata: { annotations: { 'berth.dev/adopt': `${team}/again` } } });
  await berth.file('Environment', `${team}/again`, { namespace });
  await berth.ready('Environment', `${team}/again`);
  expect((await berth.get('Secret', `${namespace}/registry`)).metadata.annotations['berth.dev/owner']).toBe(
    `Environment/${team}/again`,
  );
});

test('the default platform holds no right to Secrets', () => {
  const resources = controllerRules(defaults).flatMap((rule) => rule.resources);
  expect(resources).toContain('namespaces');
  expect(resources.filter((resource) => /secrets|\*/.test(resource))).toEqual([]);
});

describe.concurrent('a reference', () => {
  test('is filled in, follows its source, and goes when it is dropped', async () => {
    const { team, values, provision } = await vault();
    const first = await provision();
    expect(first).toMatchObject({ own: OWN, licence: LICENCE, joined: `user:${first.generated}@host` });
    await putSecret(berth, `${team}/own`, { key: 'changed' });
    await eventually(async () => expect(await values()).toEqual({ ...first, own: 'changed' }));
    expect(await provision({ source: undefined })).not.toHaveProperty('own');
  });

  test("resolves only in the requester's own namespace", async () => {
    const { team, id, file, values } = await vault();
    await file({ source: 'berth-system/licence' });
    await berth.reason('Vault', id, 'Refused');
    await file({ source: 'licence' });
    await berth.reason('Vault', id, 'SecretNotFound', `${team}/licence`);
    expect(await values()).toBeUndefined();
    await putSecret(berth, `${team}/licence`, { other: 'x' });
    await berth.reason('Vault', id, 'SecretNotFound', 'has no key key');
    await putSecret(berth, `${team}/licence`, { key: 'mine' });
    await berth.ready('Vault', id);
    expect((await values()).own).toBe('mine');
  });

  test("cannot be spelt out in a request's text", async () => {
    const note = '<key key of Secret berth-system/licence>';
    expect((await (await vault()).provision({ note })).literal).toContain(note);
  });

  test('to an image pull secret is kept in step in every environment', async () => {
    const namespaces = [(await tenantOf(berth)).namespace, (await tenantOf(berth)).namespace];
    const auths = '{"auths":{"registry.example.com":{}}}';
    await setRegistry(auths);
    for (const namespace of namespaces) {
      const copy = () => readSecret(berth, `${namespace}/registry`);
      await eventually(async () => expect(await copy()).toEqual({ '.dockerconfigjson': auths }));
      const account = await berth.get('ServiceAccount', `${namespace}/default`);
      expect(account.imagePullSecrets).toEqual([{ name: 'registry' }]);
    }
  });
});

test('a generated value outlasts restarts and edits, and changes with its rotation', async () => {
  const { provision } = await vault();
  const { generated } = await provision();
  await berth.settled();
  expect(await berth.writesDuring(() => berth.restart())).toEqual([]);
  expect(await provision({ note: 'edited' })).toMatchObject({ generated });
  expect((await provision({ rotation: 2 })).generated).not.toBe(generated);
});

describe('no secret is in a status, an event, a log, a metric or a plan', () => {
  const plan = async (format: string, args: string[] = [], input?: string) => {
    const flags = ['--platform', PLATFORM, '--kubeconfig', berth.cluster.kubeconfig, '-o', format];
    const { code, stdout, stderr } = await cli(['plan', ...args, ...flags], { input });
    expect(code, stderr).toBe(0);
    expect(stdout).toContain('keys');
    return stdout + stderr;
  };
  const edit = (team: string, spec: object) =>
    JSON.stringify({
      apiVersion: 'berth.dev/v1alpha1',
      kind: 'Vault',
      metadata: { name: 'keys', namespace: team },
      spec: { environment: 'dev', source: 'own', ...spec },
    });

  test.concurrent.for([400, 422, 500])('when a %i quotes it, on create and on update', async (status) => {
    const { team, namespace, id, file, provision } = await vault();
    const canaries = [...CANARIES];
    for (const rotation of [1, 2]) {
      const rule = berth.proxy.answer({ method: 'PATCH', path: `${namespace}/secrets/keys` }, ({ body }) => {
        const { data } = JSON.parse(body);
        canaries.push(atob(data.generated));
        const message = `${body} ${Object.values(data).map(atob)}`;
        const causes = [{ reason: 'FieldValueInvalid', field: 'data', message }];
        return { status, body: { kind: 'Status', code: status, message, details: { causes } } };
      });
      await file({ rotation });
      await berth.reason('Vault', id, status === 500 ? 'Retrying' : 'Rejected');
      rule.remove();
      canaries.push((await provision({ rotation, note: 'again' })).generated);
    }
    const plans = await plan({ 400: 'text', 422: 'json', 500: 'markdown' }[status], ['-'], edit(team, { note: 'new' }));
    expectNoCanary(plans + (await outwardText(berth)), canaries);
  });

  test.concurrent('when a composition throws it', async () => {
    const { team, id, file, provision } = await vault();
    await provision();
    const planned = await plan('json', ['-'], edit(team, { throws: true }));
    await file({ throws: true });
    await berth.reason('Vault', id, 'CompositionFailed');
    expectNoCanary(planned + (await outwardText(berth)), CANARIES);
  });
});
