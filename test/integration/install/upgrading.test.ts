import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { pluralOf } from '../../../apis/resources.ts';
import { ACCESS_PLATFORM, recordOf } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { berth as command, ROOT } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

/** One folder for each format: what a release stored, and the example requests that it shipped. */
const FIXTURES = join(ROOT, 'test/fixtures');
const PROBES = ['list pods', 'get secrets', 'create serviceaccounts', 'create environments.berth.dev'];

describe.for(readdirSync(FIXTURES))('on a cluster that a release filled in %s', (format) => {
  const berth = useBerth({ platform: ACCESS_PLATFORM, controller: false });
  const stored = loadAll(readFileSync(join(FIXTURES, format, 'cluster.yaml'), 'utf8'));
  const ofKind = (kind) => stored.filter((object) => object.kind === kind);
  const idOf = ({ metadata: { namespace, name } }) => (namespace ? `${namespace}/${name}` : name);
  const read = (objects) => Promise.all(objects.map((object) => berth.get(object.kind, idOf(object))));

  const subjects = [
    { user: 'ann' },
    { user: 'ben' },
    { user: 'cat' },
    { user: 'leaver' },
    { user: 'moved' },
    { user: 'lead' },
    { group: 'sre' },
  ];
  async function access() {
    const questions = ofKind('Namespace').flatMap((namespace) =>
      subjects.flatMap((who) => PROBES.map((probe) => [who, idOf(namespace), probe])),
    );
    const answers = await Promise.all(questions.map((question) => berth.can(...question)));
    return questions.filter((_, index) => answers[index]).map((question) => JSON.stringify(question));
  }

  test("today's controller changes nobody's access, and no namespace, guardrail or Revocation", async () => {
    for (const object of stored) {
      const group = object.apiVersion.startsWith('berth.dev/') ? 'berth.dev/' : '';
      await berth.cluster.store(`${group}${pluralOf(object.kind)}/${idOf(object)}`, object);
    }
    for (const { subjects = [], metadata } of ofKind('RoleBinding')) {
      const probe = metadata.name === 'berth:owner' ? PROBES.at(-1) : PROBES[0];
      for (const { kind, name } of subjects)
        await berth.allowed({ [kind.toLowerCase()]: name }, metadata.namespace, probe);
    }
    const unchanging = ['Namespace', 'NetworkPolicy', 'LimitRange', 'ConfigMap', 'Revocation'].flatMap(ofKind);
    const [accessBefore, before] = [await access(), await read(unchanging)];
    expect(before).not.toContain(undefined);

    const writes = await berth.writesDuring(() => berth.restart());
    for (const owner of ['Team', 'Environment', 'Pass', 'Lockout'].flatMap(ofKind))
      await berth.ready(owner.kind, idOf(owner));
    expect(await access()).toEqual(accessBefore);
    expect(await read(unchanging)).toEqual(before);
    expect(writes.filter((write) => !write.endsWith('/status'))).toEqual([
      'POST /apis/berth.dev/v1alpha1/revocations',
      'PATCH /apis/rbac.authorization.k8s.io/v1/namespaces/shop-busy/rolebindings/berth%3Aviewer',
    ]);
  });

  test('the removal that was pending gets its Revocation', async () => {
    expect(await berth.revocations('shop-busy')).toMatchObject([
      { subject: { user: 'moved' }, cause: 'RemovedFromRequest', outcome: 'Verified' },
    ]);
  });

  test('the Lockout still holds, and the retained namespace is picked up again', async () => {
    const [data] = await read(ofKind('ConfigMap').filter(({ metadata }) => metadata.namespace === 'shop-retained'));
    await berth.file('Environment', 'shop/retained', {
      access: ['ann', 'leaver'].map((user) => ({ user, role: 'viewer' })),
    });
    const { status } = await berth.ready('Environment', 'shop/retained');
    await berth.allowed({ user: 'ann' }, 'shop-retained');
    expect(await berth.can({ user: 'leaver' }, 'shop-retained')).toBe(false);
    expect(status.namespaceUid).toBe(ofKind('Namespace').find((each) => idOf(each) === 'shop-retained').metadata.uid);
    expect(await read([data])).toEqual([data]);
  });

  test('its requests can be ended: a dependent with its host, and Delete as it was accepted', async () => {
    for (const name of ['live', 'scratch']) await berth.remove('Environment', `shop/${name}`);
    await berth.gone('Namespace', 'shop-scratch');
    await eventually(async () => (await recordOf(berth, 'shop-live')).state === 'retained');
    expect(await berth.list('RoleBinding', 'shop-live')).toEqual([]);
  });

  test.for(readdirSync(join(FIXTURES, format, 'examples')))('its example %s passes berth check', async (name) => {
    const file = `examples/${name}/berth.config.ts`;
    const platform = existsSync(join(ROOT, file)) ? ['--platform', file] : [];
    const { code, stdout, stderr } = await command(['check', ...platform, join(FIXTURES, format, 'examples', name)]);
    expect(code, stdout + stderr).toBe(0);
  });
});
