import { describe, expect, test } from 'vitest';
import defaults from '../../../berth.config.ts';
import { waveAfter } from '../../../engine/lifecycle/waves.ts';
import { DEFAULT_SIZES, definePlatform, defineRule, environment } from '../../../index.ts';
import { Scenario } from '../../support/scenario.ts';

const ann = { user: 'ann', role: 'viewer' };
const LABELLED = { labels: { edition: 'two' } };

/** A request that is Ready under the default platform, just after a new platform has started. */
function rollingOut(options, { spec = {}, team = {}, rules = [] } = {}) {
  const scenario = new Scenario(defaults)
    .team(team)
    .file({ access: [ann], ...spec })
    .settle();
  scenario.status().revision = 'old';
  scenario.fleet.platform = definePlatform({ extends: defaults, compositions: [environment(options)], rules });
  /** The change set of one reconcile. As the controller does, it stores the request's place in the rollout. */
  function reconcile(open = false, mayFreeBudget = false) {
    const waves = { revision: 'new', hasAccepted: () => false, isOpen: () => open, mayFreeBudget: () => mayFreeBudget };
    const changes = scenario.changes(undefined, { waves });
    scenario.status().rollout = waveAfter(changes.rollout.wave, changes.problems, changes.problems.length > 0, true);
    return { ...changes, wave: scenario.status().rollout };
  }
  return { scenario, reconcile };
}

describe('a new platform', () => {
  test('that renders the same moves nothing', () => {
    expect(rollingOut({ peers: { unused: { peers: [] } } }).reconcile()).toMatchObject({
      actions: [],
      wave: undefined,
    });
  });

  test('changes a request only when its wave is open, and after its place in the rollout is stored', () => {
    const { reconcile } = rollingOut(LABELLED, { spec: { tier: 'staging' } });
    expect(reconcile(true)).toMatchObject({ actions: [], again: 'now', wave: { state: 'Waiting', tier: 'staging' } });
    expect(reconcile()).toMatchObject({ actions: [], problems: [], waitsFor: ['wave staging'] });
    expect(reconcile(true)).toMatchObject({ lines: ['record shop-dev'], wave: undefined });
  });

  test('reaches a request at once when that is edited', () => {
    const { scenario, reconcile } = rollingOut(LABELLED);
    reconcile();
    scenario.file({ access: [ann], application: 'shop' });
    expect(reconcile().lines).toEqual(['record shop-dev']);
  });

  test('does not make a removal of access wait for a wave', () => {
    const { scenario, reconcile } = rollingOut(LABELLED);
    scenario.lockout('ann');
    expect(reconcile()).toMatchObject({ lines: ['revoke berth:viewer', 'verify'], wave: { state: 'Waiting' } });
  });

  const throwing = () => {
    throw new Error('It broke');
  };
  const denyAll = defineRule({ name: 'no', description: '', request: () => ({ message: 'No.', remedy: 'None.' }) });
  test.for([
    ['throws', 'CompositionFailed', { labels: throwing }, []],
    ['denies everything', 'PolicyDenied', {}, [denyAll]],
    ['drops a size that is in use', 'InvalidRequest', { sizes: { large: DEFAULT_SIZES.large } }, []],
  ])(
    'that %s leaves a request alone until its wave, and then halts the rollout with %s',
    ([, reason, options, rules]) => {
      const { reconcile } = rollingOut(options, { rules });
      expect(reconcile()).toMatchObject({ actions: [], problems: [], wave: { state: 'Waiting' } });
      expect(reconcile(true)).toMatchObject({ actions: [], reasons: [reason], wave: { state: 'Broken' } });
    },
  );

  test("is not halted by a grant that the request's own Team denies", () => {
    const { scenario, reconcile } = rollingOut(LABELLED);
    reconcile();
    scenario.team({ members: [] });
    expect(reconcile(true)).toMatchObject({ reasons: ['PolicyDenied'], wave: undefined });
  });

  test('puts a request that lacks only budget into the last wave, while another may still shrink', () => {
    const small = { quota: { ...DEFAULT_SIZES.small.quota, 'requests.cpu': 4 } };
    const { scenario, reconcile } = rollingOut(
      { sizes: { ...DEFAULT_SIZES, small } },
      { team: { budget: { cpu: 10 } } },
    );
    scenario.fleet.platform = defaults;
    scenario.file({ size: 'medium' }, 'other').settle().status().revision = 'old';
    scenario.fleet.platform = definePlatform({
      extends: defaults,
      compositions: [environment({ sizes: { ...DEFAULT_SIZES, small } })],
    });
    expect(reconcile(true, true).wave).toMatchObject({ state: 'Waiting', tier: 'production' });
  });
});
