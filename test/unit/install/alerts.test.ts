import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { findPromtool } from '../../support/prometheus.ts';
import { ROOT, run, temporaryFolder } from '../../support/run.ts';

const RULES = join(ROOT, 'install/monitoring/alerts.yaml');
const leader = (instance: string) => `leader_election_master_status{name="berth",instance="${instance}"}`;
const calls = (instance: string, code: string) => `rest_client_requests_total{instance="${instance}",code="${code}"}`;
const queued = (le: string) => `berth_recovery_queue_seconds_bucket{priority="removal",le="${le}"}`;

/** An hour of samples, one a minute: `start+step`. */
const HEALTHY = {
  [leader('a')]: '1+0',
  [leader('b')]: '0+0',
  'berth_watch_silence_seconds{kind="Namespace"}': '34+0',
  'berth_requests{kind="Environment",reason="Reconciled"}': '500+0',
  'berth_requests{kind="Environment",reason="PolicyDenied"}': '3+0',
  'berth_revocations_total{outcome="Verified"}': '0+5',
  'berth_revocations_total{outcome="Residual"}': '2+0',
  'berth_rollout_requests{tier="production",state="Waiting"}': '40+0',
  'berth_rollout_requests{instance="b",tier="preview",state="Broken"}': '1+0',
  [queued('1')]: '0+5',
  [queued('60')]: '0+5',
  [queued('+Inf')]: '0+5',
  [calls('a', '200')]: '0+100',
  [calls('a', '409')]: '0+50',
  [calls('another-controller', '500')]: '0+100',
};

const CAUSES = {
  BerthNoLeader: { [leader('a')]: '0+0' },
  BerthNoStandby: { [leader('b')]: undefined },
  BerthWatchSilent: { 'berth_watch_silence_seconds{kind="Namespace"}': '0+60' },
  BerthAccessNotRemoved: { 'berth_requests_removing_access{kind="Environment"}': '1+0' },
  BerthRemovalsQueued: { [queued('1')]: '0+0' },
  BerthResidualAccess: { 'berth_revocations_total{outcome="Residual"}': '0+1' },
  BerthRequestsFailing: { 'berth_requests{kind="Environment",reason="CompositionFailed"}': '1+0' },
  BerthRolloutHalted: { 'berth_rollout_requests{instance="a",tier="preview",state="Broken"}': '1+0' },
  BerthApiCallsFailing: { [calls('a', '<error>')]: '0+100' },
};

async function expectFiring(series: Record<string, string | undefined>, alerts: string[]) {
  const samples = alerts.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 }));
  const input = Object.entries(series).flatMap(([name, values]) =>
    values ? { series: name, values: `${values}x60` } : [],
  );
  const check = { expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: '45m', exp_samples: samples };
  const suite = { rule_files: [RULES], tests: [{ interval: '1m', input_series: input, promql_expr_test: [check] }] };
  const folder = temporaryFolder({ 'suite.yaml': JSON.stringify(suite) });
  const promtool = await findPromtool();
  expect(await run(promtool, ['test', 'rules', join(folder, 'suite.yaml')])).toMatchObject({ code: 0, stderr: '' });
}

test('promtool accepts the rules, and each has a cause below', async () => {
  expect(await run(await findPromtool(), ['check', 'rules', RULES])).toMatchObject({ code: 0 });
  const { groups } = load(readFileSync(RULES, 'utf8'));
  expect(groups[0].rules.map(({ alert }) => alert)).toEqual(Object.keys(CAUSES));
});

test("a healthy install raises no alert, whatever teams' requests and other controllers do", () =>
  expectFiring(HEALTHY, []));

test('an install that is not running at all raises BerthNoLeader', () =>
  expectFiring({ up: '1+0' }, ['BerthNoLeader']));

test.each(Object.entries(CAUSES))('%s fires on its cause, and alone', (alert, cause) =>
  expectFiring({ ...HEALTHY, ...cause }, [alert]),
);
