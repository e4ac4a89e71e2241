import { closeSync, mkdtempDisposableSync, openSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_VERSION } from '../apis/kind.ts';
import { LOCKOUTS, type Lockout } from '../apis/lockout.ts';
import { valueAt } from '../apis/path.ts';
import type { Request } from '../apis/request.ts';
import { resourceNamed } from '../apis/resources.ts';
import { findCondition } from '../apis/status.ts';
import { readAudit } from '../review/audit-log.ts';
import { WEB_IMAGE } from '../test/support/pods/images.ts';
import { startPodCluster } from '../test/support/pods/node.ts';
import { type Figures, inParallel, timed, until } from './measure.ts';
import { namespaceOf } from './removal.ts';
import { NEVER, type Rig, withRig } from './rig.ts';

const DEPLOYMENTS = resourceNamed('apps/v1/Deployment');

/** From a Lockout to its condition Contained, with real pods. */
export function containment(): Promise<Figures> {
  return withRig(async (rig) => {
    // The cluster has a node, so the controller runs there, as its Deployment.
    return {
      'one namespace with a Deployment, ms': await contain(rig, 'one', 1, true),
      '12 namespaces with a Deployment each, ms': await contain(rig, 'dozen', 12, true),
      '200 namespaces without pods, ms': await contain(rig, 'fleet', 200, false),
    };
  }, startPodCluster);
}

async function contain(rig: Rig, name: string, count: number, withPods: boolean): Promise<number> {
  const user = `${name}@example.com`;
  const requests = Array.from({ length: count }, (_, index): Request => {
    const metadata = { name: `${name}${index}`, namespace: 'team0' };
    return { apiVersion: API_VERSION, kind: 'Environment', metadata, spec: { access: [{ user, role: 'developer' }] } };
  });
  await rig.fileUntilReady(requests);
  if (withPods) await inParallel(requests, (request) => deploy(rig, namespaceOf(request)));
  // Times are stored in whole seconds, and a pod must be older than the Lockout.
  await sleep(1000);
  return timed(async () => {
    await rig.apply({ apiVersion: API_VERSION, kind: LOCKOUTS.kind, metadata: { name }, spec: { subject: { user } } });
    const status = async () => (await rig.admin.get<Lockout>(LOCKOUTS, { name }, NEVER))?.status;
    await until(async () => findCondition(await status(), 'Contained')?.status === 'True', 100);
  });
}

async function deploy(rig: Rig, namespace: string): Promise<void> {
  const [metadata, labels] = [{ name: 'web', namespace }, { app: 'web' }];
  const pod = { terminationGracePeriodSeconds: 1, containers: [{ name: 'web', image: WEB_IMAGE }] };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  const deployment = { apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind, metadata, spec };
  // The namespace's quota refuses objects until it has been counted.
  await until(() => rig.apply(deployment).then(Boolean, () => false), 100);
  await until(
    async () => valueAt(await rig.admin.get(DEPLOYMENTS, metadata, NEVER), ['status', 'readyReplicas']) === 1,
    200,
  );
}

/** Reads 1 GB of audit log in this process: once for a person who made 1 call in 100, once for an account that made the rest. */
export async function audit(): Promise<Figures> {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'berth-bench-'));
  const path = join(folder.path, 'audit.log');
  const block = Buffer.from(Array.from({ length: 1000 }, (_, index) => `${JSON.stringify(eventOf(index))}\n`).join(''));
  const file = openSync(path, 'w');
  for (let written = 0; written < 1e9; ) written += writeSync(file, block);
  closeSync(file);

  const before = process.memoryUsage.rss();
  let peak = before;
  using _sampling = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 10);
  const rate = async (user: string): Promise<number> => 1e6 / (await timed(() => readAudit([path], user)));
  return {
    'a person in 1% of the lines, MB/s': await rate('leaver@example.com'),
    'an account in 99% of the lines, MB/s': await rate('system:serviceaccount:ci:deployer'),
    'growth of resident memory, MB': (peak - before) / 1e6,
  };
}

function eventOf(index: number): object {
  const username = index % 100 === 0 ? 'leaver@example.com' : 'system:serviceaccount:ci:deployer';
  const namespace = `team${index % 20}-env${index % 37}`;
  const time = '2030-01-01T00:00:00.000000Z';
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: 'Metadata',
    auditID: crypto.randomUUID(),
    stage: 'ResponseComplete',
    requestURI: `/api/v1/namespaces/${namespace}/pods/web-${index}`,
    verb: ['get', 'list', 'patch'][index % 3],
    user: { username, groups: ['devs', 'system:authenticated'] },
    sourceIPs: ['203.0.113.7'],
    userAgent: 'kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1',
    objectRef: { resource: 'pods', namespace, name: `web-${index}`, apiVersion: 'v1' },
    responseStatus: { metadata: {}, code: 200 },
    requestReceivedTimestamp: time,
    stageTimestamp: time,
    annotations: { 'authorization.k8s.io/decision': 'allow' },
  };
}
