import { describe, expect, test } from 'vitest';
import { toYaml } from '../../../output/yaml.ts';
import { ALICE, as, BOB, binding, environmentIn, user } from '../../support/access.ts';
import { useBerth } from '../../support/berth.ts';
import { review } from '../../support/containment.ts';
import { manifest } from '../../support/offline.ts';
import { berth as command } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const berth = useBerth();
const spec = { access: [as('developer', ALICE)] };
/** A Policy that judges one team alone, so that tests can share the cluster. */
const policyFor = ({ team }, judges: string, require: string) =>
  manifest('Policy', team, {
    judges,
    when: `request.metadata.namespace == '${team}'`,
    require,
    message: 'Not so.',
    remedy: 'Change it.',
  });
const statusIs = (name: string, expected) =>
  eventually(async () => expect((await berth.get('Policy', name)).status).toMatchObject(expected));
const plan = async (args: string[], input?: string) =>
  JSON.parse((await command(['plan', ...args, '-ojson', '--kubeconfig', berth.cluster.kubeconfig], { input })).stdout);

describe.concurrent('one Policy gives one verdict in check, plan, the controller and the review', () => {
  test.for([
    ['Grant', "grant.role == 'viewer' || has(grant.until)", 1],
    ['Request', 'has(request.spec.application)', 0],
    ['Object', "object.kind != 'ResourceQuota' || int(object.spec.hard.pods) < 5 || objects.size() > 99", 0],
  ])('on each %s', async ([judges, require, losses]) => {
    const env = await environmentIn(berth, spec);
    const policy = policyFor(env, judges, require);
    const checked = await command(['check', '-', '-ojson'], {
      input: toYaml([policy, manifest('Environment', 'dev', spec, env.team)]),
    });
    const [{ rule, path, message, remedy }] = JSON.parse(checked.stdout).findings;
    const verdict = `${rule}: ${path}: ${message} ${remedy}`;
    const own = (lines) => lines.filter(({ namespace }) => namespace === env.namespace);
    const planned = await plan(['-'], toYaml([policy]));
    expect([own(planned.verdicts).map((each) => each.message), own(planned.access).length]).toEqual([
      [verdict],
      losses,
    ]);

    await berth.apply(policy);
    await env.reason('PolicyDenied', verdict);
    await statusIs(env.team, { compiled: true, denied: 1, warned: 0 });
    expect((await review(berth, '--team', env.team)).findings).toMatchObject([{ rule, path, message }]);
    if (losses) await env.evidence({ cause: 'PolicyDenied', by: env.team });
    expect(await berth.can(ALICE, env.namespace)).toBe(!losses);

    expect(own((await plan(['--delete', '-'], toYaml([policy]))).access)).toMatchObject(
      Array(losses).fill({ change: 'gains' }),
    );
    await berth.remove('Policy', env.team);
    await env.ready();
    await berth.allowed(ALICE, env.namespace);
  });
});

test('one that fails as it runs removes nothing, lets nothing new through, destroys nothing, and says so', async () => {
  const env = await environmentIn(berth, { ...spec, deletionPolicy: 'Delete' });
  const intact = await env.data();
  await berth.apply(policyFor(env, 'Request', "request.spec.application == 'unset'"));
  await env.file({ access: [...spec.access, as('viewer', BOB)], deletionPolicy: 'Delete' });
  await env.reason('RuleFailed', env.team);
  await statusIs(env.team, { compiled: true, failed: 1 });
  expect([await berth.can(ALICE, env.namespace), await berth.can(BOB, env.namespace)]).toEqual([true, false]);
  await env.delete();
  await intact();
});

test('one that does not compile says why, and an edit that breaks it gives nothing back', async () => {
  const env = await environmentIn(berth, spec);
  await berth.apply(policyFor(env, 'Grant', "grant.role == 'viewer'"));
  await berth.denied(ALICE, env.namespace);
  await berth.apply(policyFor(env, 'Grant', "grant.rol == 'viewer'"));
  expect((await berth.reason('Policy', env.team, 'InvalidPolicy', 'Did you mean "role"?')).status.compiled).toBe(false);
  await env.reason('RuleFailed');
  expect(await berth.can(ALICE, env.namespace)).toBe(false);
  await berth.remove('Policy', env.team);
  await berth.allowed(ALICE, env.namespace);
  await env.ready();
});

test('berth:security may write Policies and Lockouts, and nothing else', async () => {
  await berth.apply(binding('security', 'berth:security', user('sue')));
  for (const plural of ['policies', 'lockouts'])
    await berth.allowed({ user: 'sue' }, undefined, `create ${plural}.berth.dev`);
  expect((await berth.get('ClusterRole', 'berth:security')).rules).toMatchObject([
    { apiGroups: ['berth.dev'], resources: ['policies', 'lockouts'] },
  ]);
});
