import { definePlatform, environment } from 'berth';
import defaults from '../../berth.config.ts';
import { manifest } from './offline.ts';
import { binding, daysFromNow, Sample } from './sample-cluster.ts';

const platform = definePlatform({
  extends: defaults,
  compositions: [environment({ standingAccess: [{ group: 'sre', role: 'viewer', tiers: ['production'] }] })],
});

const accessOf = (team: string, role: string) => [
  { group: `${team}-devs`, role },
  { serviceAccount: `${team}/ci`, role: 'deployer' },
];

/** Two teams, five environments, and a little of everything that a review reports. */
export function smallFleet() {
  const leaver = { user: 'leaver@example.com' };
  const contractor = { user: 'contractor@example.com' };
  const waiver = { rule: 'production-write-access', team: 'payments', request: 'checkout-prod' };
  const lastRepair = {
    object: 'ResourceQuota/berth',
    field: 'spec.hard.pods',
    manager: 'kubectl-edit',
    at: daysFromNow(-2.4),
  };
  const lockout = manifest('Lockout', 'leaver', { subject: leaver, groups: [], reason: 'Contract ended' });
  return new Sample(platform)
    .team('payments')
    .team('storefront')
    .add(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'ingress-nginx' } },
      manifest('PolicyException', 'checkout-incident', {
        ...waiver,
        subject: { user: 'oncall@example.com' },
        reason: 'Incident 4711',
        until: daysFromNow(3.5),
      }),
      { ...lockout, metadata: { ...lockout.metadata, creationTimestamp: daysFromNow(-3.3) } },
      binding('platform-admins', 'cluster-admin', [{ group: 'platform-admins' }], {
        creationTimestamp: daysFromNow(-300),
      }),
      binding('storefront-web/hotfix', 'berth:developer', [leaver], { creationTimestamp: daysFromNow(-21) }),
    )
    .environment(
      'payments/checkout-dev',
      {
        access: [...accessOf('payments', 'developer'), { ...contractor, role: 'viewer', until: daysFromNow(45) }],
        network: { allowTo: [{ peer: 'internet', ports: [443] }] },
      },
      { lastRepair },
    )
    .environment('payments/checkout-prod', {
      tier: 'production',
      access: [...accessOf('payments', 'viewer'), { user: 'oncall@example.com', role: 'developer' }],
      network: {
        allowFrom: [{ environment: 'storefront/web', ports: [8080] }],
        allowTo: [
          { cidr: '203.0.113.0/24', ports: [5432] },
          { peer: 'internet', ports: [443] },
        ],
      },
    })
    .environment('payments/ledger', {}, { retained: true })
    .environment('storefront/web', {
      tier: 'production',
      access: [...accessOf('storefront', 'viewer'), { ...contractor, role: 'developer' }],
      network: {
        allowFrom: [{ namespace: 'ingress-nginx', ports: [8080] }],
        allowTo: [{ environment: 'payments/checkout-prod' }],
      },
    })
    .environment('storefront/staging', {
      tier: 'staging',
      access: accessOf('storefront', 'developer'),
      network: {
        allowFrom: [{ namespace: 'ingress-nginx' }],
        allowTo: [{ environment: 'payments/checkout-dev', ports: [8080] }],
      },
    })
    .revocation('storefront/web', leaver, 3.3, {
      role: 'viewer',
      cause: 'Lockout',
      by: 'leaver',
      outcome: 'Residual',
      residual: ['RoleBinding/hotfix'],
    })
    .revocation('storefront/staging', leaver, 3.3, { cause: 'Lockout', by: 'leaver' })
    .revocation('payments/checkout-dev', { user: 'intern@example.com' }, 11.6, {
      cause: 'GrantExpired',
      outcome: 'GroupsUnchecked',
      uncheckedGroups: ['payments-devs'],
    })
    .revocation('payments/ledger', { group: 'payments-devs' }, 19.4, { cause: 'RequestDeleted' })
    .revocation('payments/ledger', { serviceAccount: 'payments/ci' }, 19.4, {
      role: 'deployer',
      cause: 'RequestDeleted',
    });
}

const AREAS = 'billing catalog data edge fraud growth identity mobile orders search'.split(' ');
const PARTS = ['core', 'api', 'tools', 'labs', 'ops'];
const TIERS = ['development', 'staging', 'production', 'development'];
const PER_TEAM = 20;

function teamOf(n: number) {
  const index = Math.floor(n / PER_TEAM);
  return `${AREAS[index % 10]}-${PARTS[Math.floor(index / 10) % 5]}${Math.floor(index / 50) || ''}`;
}

const idOf = (n: number) => `${teamOf(n)}/app${n % PER_TEAM}`;
const userOf = (n: number) => ({ user: `dev${n % 311}@example.com` });

function specOf(n: number, next: number) {
  const every = (nth: number, entry: object) => (n % nth === 0 ? [entry] : []);
  const tier = TIERS[n % 4];
  const access = [
    ...accessOf(teamOf(n), tier === 'production' ? 'viewer' : 'developer'),
    ...every(3, { ...userOf(n), role: n % 5 ? 'viewer' : 'developer' }),
  ];
  const allowFrom = [...(n % 37 ? [{ environment: idOf(n - 1) }] : []), ...every(9, { namespace: 'ingress-nginx' })];
  const allowTo = [{ environment: idOf(next), ports: [8080] }, ...every(7, { peer: 'internet', ports: [443] })];
  return { tier, access, network: { allowFrom, allowTo } };
}

/** Teams of twenty environments, each linked to the next. A few have something wrong. */
export function largeFleet(environments: number) {
  const sample = new Sample(platform).add({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'ingress-nginx' } });
  const residual = { outcome: 'Residual', residual: ['RoleBinding/debug'] };
  for (let n = 0; n < environments; n++) {
    const id = idOf(n);
    const unchecked = { outcome: 'GroupsUnchecked', uncheckedGroups: [`${teamOf(n)}-devs`] };
    const former = { user: `former${n}@example.com` };
    if (n % PER_TEAM === 0) sample.team(teamOf(n));
    sample.environment(id, specOf(n, (n + 1) % environments), { retained: n % 41 === 40 });
    if (n % 97 === 5) sample.add(binding(`${id.replace('/', '-')}/debug`, 'berth:developer', [userOf(n)]));
    if (n % 194 === 5) sample.revocation(id, userOf(n), (n * 7) % 170, residual);
    if (n % 2) sample.revocation(id, former, ((n * n * 31) % 1789) / 10, n % 23 ? {} : unchecked);
  }
  return sample;
}
