import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubectl } from '../../../local/catalog.ts';
import { findPrograms } from '../../../local/programs.ts';
import { adminOf } from '../../support/admin.ts';
import { useBerth } from '../../support/berth.ts';
import { startTestCluster } from '../../support/cluster.ts';
import { CLI, ROOT, run, start, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const PAGE = readFileSync(join(ROOT, 'docs/operations.md'), 'utf8');
const KINDS = ['Team', 'Environment', 'Lockout', 'Revocation'];
const NAMESPACES = ['shop', 'shop-dev', 'shop-scratch', 'shop-retained'];
const ACCESS = ['ann', 'mallory'].map((user) => ({ user, role: 'viewer' }));

const cleanUps = [];
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));
const folder = temporaryFolder({}, (cleanUp) => cleanUps.push(cleanUp));
writeFileSync(join(folder, 'berth'), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, { mode: 0o755 });

/** An empty cluster, on which the page's commands run as they are written. */
async function startSite() {
  const cluster = await startTestCluster();
  const admin = adminOf(cluster);
  for (const kind of KINDS) admin.learn({ apiVersion: 'berth.dev/v1alpha1', kind });
  const programs = dirname((await findPrograms(kubectl())).kubectl);
  const env = {
    PATH: [folder, programs, process.env.PATH].join(delimiter),
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: join(cluster.directory, 'kubectl-cache'),
    IMAGE: 'registry.example.com/berth:1',
  };
  let pod: ReturnType<typeof start> | undefined;
  const stopPod = async () => {
    pod?.child.kill();
    await pod?.finished;
  };
  const stop = () => stopPod().then(cluster.stop);
  cleanUps.push(stop);
  const shell = async (script: string) => {
    const result = await run('bash', ['-eo', 'pipefail', '-c', script], { cwd: folder, env });
    expect(result.code, result.stderr + result.stdout).toBe(0);
  };
  return {
    ...admin,
    cluster,
    shell,
    stop,
    stopPod,
    follow: (heading: string) => shell(PAGE.split(`\n## ${heading}\n`)[1].split('```sh\n')[1].split('```')[0]),
    /** No kubelet runs here. This starts what the stored Deployment describes, as its service account. */
    async rollPod() {
      const { spec } = (await admin.get('Deployment', 'berth-system/berth')).spec.template;
      const { data } = await admin.get(
        'ConfigMap',
        `berth-system/${spec.volumes[0].projected.sources[0].configMap.name}`,
      );
      for (const [name, text] of Object.entries(data)) writeFileSync(join(cluster.directory, name), text);
      const [{ args, volumeMounts }] = spec.containers;
      const local = args.map((arg) =>
        arg.replace(volumeMounts[0].mountPath, cluster.directory).replace(/^:\d+$/, '127.0.0.1:0'),
      );
      const KUBECONFIG = cluster.writeKubeconfig(await cluster.tokenFor('berth-system', spec.serviceAccountName));
      const next = start(process.execPath, [CLI, ...local], { env: { KUBECONFIG } });
      await eventually(() => next.stderr.includes('"started"'));
      await stopPod();
      pod = next;
      await eventually(() => next.stderr.includes('"leading"'));
    },
    uids: () =>
      Promise.all(
        NAMESPACES.map(async (name) => {
          const { metadata } = await admin.get('Namespace', name);
          return metadata.deletionTimestamp ? 'being deleted' : metadata.uid;
        }),
      ),
  };
}

async function expectServed(site) {
  for (const name of ['dev', 'scratch']) {
    await site.ready('Environment', `shop/${name}`);
    await site.allowed({ user: 'ann' }, `shop-${name}`);
    expect(await site.can({ user: 'mallory' }, `shop-${name}`)).toBe(false);
  }
}

const other = useBerth({ controller: false });
let first: Awaited<ReturnType<typeof startSite>>;
beforeAll(async () => {
  first = await startSite();
});

test('install: requests become Ready, and the doctor finds nothing', async () => {
  await first.follow('Install');
  await first.rollPod();
  await first.file('Lockout', 'mallory', { subject: { user: 'mallory' }, reason: 'Left' });
  await first.file('Team', 'shop', { owners: [{ group: 'leads' }], members: [{ user: '*' }] });
  await first.ready('Team', 'shop');
  for (const [name, deletionPolicy] of [
    ['dev', 'Retain'],
    ['scratch', 'Delete'],
    ['retained', 'Retain'],
  ]) {
    await first.file('Environment', `shop/${name}`, { access: ACCESS, deletionPolicy, expiresAfter: '7d' });
    await first.ready('Environment', `shop/${name}`);
  }
  await first.remove('Environment', 'shop/retained');
  await first.gone('Environment', 'shop/retained');
  await expectServed(first);
  await first.shell('berth doctor');
});

test('upgrade: a changed platform reaches the existing namespaces, which stay the same ones', async () => {
  const before = await first.uids();
  const config = `import { definePlatform, environment } from 'berth';
    import defaults from 'berth/platform';
    export default definePlatform({ extends: defaults, compositions: [environment({ labels: { upgraded: 'yes' } })] });`;
  writeFileSync(join(folder, 'berth.config.ts'), config);
  await first.follow('Upgrade');
  await first.rollPod();
  for (const name of ['shop-dev', 'shop-scratch']) {
    await eventually(async () => (await first.get('Namespace', name)).metadata.labels.upgraded === 'yes');
  }
  await expectServed(first);
  expect(await first.uids()).toEqual(before);
});

test('back up and restore: an empty cluster serves the same requests until the same times, and keeps the evidence and what was retained', async () => {
  const { expiresAt = expect.fail('No expiry') } = (await first.ready('Environment', 'shop/dev')).status;
  await first.follow('Back up');
  const second = await startSite();
  await second.follow('Restore');
  const loaded = await second.uids();
  await second.rollPod();
  await expectServed(second);
  expect(await second.uids()).toEqual(loaded);
  expect((await second.ready('Environment', 'shop/dev')).status.expiresAt).toBe(expiresAt);
  const evidence = async (site) => (await site.list('Revocation')).map(({ spec }) => spec);
  expect(await evidence(second)).toEqual(await evidence(first));
  expect(await evidence(second)).toHaveLength(1);
  await eventually(async () => expect(await second.list('NetworkPolicy', 'shop-retained')).toHaveLength(1));
  expect(await second.can({ user: 'ann' }, 'shop-retained')).toBe(false);
  await second.stop();
});

test('a whole export, loaded under a running controller in either order, is Ready with nothing duplicated or deleted', async () => {
  await other.install(join(folder, 'berth.config.ts'));
  await other.startController();
  const exported = async (team: string, kinds: string[]) => {
    const { stdout } = await first.cluster.kubectl(['get', kinds.join(), '--all-namespaces', '-o', 'json']);
    return JSON.parse(stdout.replaceAll('shop', team))
      .items.filter(({ metadata }) => (metadata.namespace ?? metadata.name).startsWith(team))
      .map(({ status: _, metadata, ...object }) => ({
        ...object,
        metadata: { ...metadata, uid: undefined, resourceVersion: undefined },
      }));
  };
  const load = async (objects) => {
    for (const object of objects) {
      const { namespace, name } = object.metadata;
      const path = dirname(other.pathOf(object.kind, namespace ? `${namespace}/${name}` : name));
      const { status, body } = await other.cluster.request('POST', `${path}?fieldManager=restore`, object);
      // Like Velero, this leaves alone what the controller has already made.
      expect([201, 409], body.message).toContain(status);
    }
    await other.settled();
  };
  const CHILDREN = ['namespaces', 'rolebindings', 'networkpolicies', 'resourcequotas', 'limitranges'];
  const OWNERS = ['teams', 'environments'];
  await other.file('Lockout', 'mallory', { subject: { user: 'mallory' }, reason: 'Left' });
  for (const [team, order] of [
    ['children', [CHILDREN, OWNERS]],
    ['owners', [['teams'], ['environments'], CHILDREN]],
  ]) {
    for (const kinds of order) await load(await exported(team, kinds));
    for (const name of ['dev', 'scratch']) await other.ready('Environment', `${team}/${name}`);
    for (const kind of ['RoleBinding', 'NetworkPolicy', 'ResourceQuota', 'LimitRange']) {
      const names = async (site, prefix: string) =>
        (await site.list(kind))
          .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
          .filter((id) => id.startsWith(prefix))
          .map((id) => id.slice(prefix.length));
      expect(await names(other, team)).toEqual(await names(first, 'shop'));
    }
  }
  expect(other.proxy.seen({ method: 'DELETE' })).toEqual([]);
  expect(await other.list('Revocation')).toEqual([]);
});

async function expectUninstalled(site, uids: string[]) {
  expect(await site.uids()).toEqual(uids);
  expect(await site.list('CustomResourceDefinition')).toEqual([]);
  expect(await site.get('Namespace', 'berth-system')).toBeUndefined();
  for (const namespace of NAMESPACES) {
    expect((await site.get('Namespace', namespace)).metadata.finalizers).toBeUndefined();
    expect(await site.list('RoleBinding', namespace)).toEqual([]);
  }
  expect(await site.list('NetworkPolicy', 'shop-scratch')).toHaveLength(1);
}

test('uninstall: every namespace stays, a Delete one too, and no access or finalizer does', async () => {
  const before = await first.uids();
  await first.follow('Uninstall');
  await expectUninstalled(first, before);
  const evidence = readFileSync(join(folder, 'revocations.yaml'), 'utf8');
  expect(evidence.match(/cause: \w+/g).sort()).toEqual([
    ...Array(3).fill('cause: RequestDeleted'),
    'cause: TeamDeleted',
  ]);
});

test('a later install picks the namespaces up again', async () => {
  const before = await first.uids();
  await first.stopPod();
  await first.follow('Install');
  await first.rollPod();
  await first.shell('kubectl create -f objects.yaml');
  await expectServed(first);
  expect(await first.uids()).toEqual(before);
});

test('an uninstall that deleted the controller first can be finished', async () => {
  const before = await first.uids();
  await first.stopPod();
  await first.shell('berth manifests | kubectl delete --wait=false -f -');
  await first.gone('Namespace', 'berth-system');
  expect((await first.get('Environment', 'shop/scratch')).metadata.finalizers).toEqual(['berth.dev/teardown']);
  await first.follow('Finish an uninstall that hangs');
  await first.rollPod();
  await first.gone('CustomResourceDefinition', 'environments.berth.dev');
  await first.follow('Uninstall');
  await expectUninstalled(first, before);
});
