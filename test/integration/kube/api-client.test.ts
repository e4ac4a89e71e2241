import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer, request as httpsRequest } from 'node:https';
import { connect as connectTcp, createServer as createTcpServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { KubeClient } from '../../../kube/client.ts';
import { proxyFor } from '../../../kube/dial.ts';
import { Discovery } from '../../../kube/discovery.ts';
import { KubeconfigError } from '../../../kube/errors.ts';
import { loadTarget } from '../../../kube/kubeconfig.ts';
import { createCertificate } from '../../../local/credentials.ts';
import { certificateChain } from '../../support/certificates.ts';
import { useCluster } from '../../support/cluster.ts';
import { AS_TEST, CONFIG_MAPS, connectThroughProxy } from '../../support/kube.ts';
import { statusObject } from '../../support/proxy.ts';
import { berth, temporaryFolder } from '../../support/run.ts';
import { eventually } from '../../support/wait.ts';

const cluster = useCluster();
const SECRETS = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };
const failure = (call: Promise<unknown>) =>
  call.then(
    () => expect.unreachable('the call succeeded'),
    (error) => error,
  );
const everything = (error: unknown) => inspect(error, { depth: 10, showHidden: true });

describe.concurrent('calls', () => {
  test('objects are created, applied, patched, read and deleted as plain JSON', async (context) => {
    const { client, configMap, ref, signal, path } = await connectThroughProxy(cluster, context);
    const odd = { no: 'no', mode: '0755', text: 'é😀 \u0085\u2028\u007f\ufeff\uffff/\t"' };
    expect(await client.get(CONFIG_MAPS, ref('a'), signal)).toBeUndefined();
    await client.apply(CONFIG_MAPS, configMap('a', odd, { finalizers: ['example.com/hold'] }), AS_TEST, signal);
    const { metadata } = await client.patch(CONFIG_MAPS, ref('a'), { data: { more: '1' } }, AS_TEST, signal);
    expect((await cluster.request('GET', `${path}/a`)).body.data).toEqual({ ...odd, more: '1' });

    expect(await failure(client.delete(CONFIG_MAPS, ref('a'), { uid: 'another' }, signal))).toMatchObject({
      code: 409,
    });
    const held = await client.delete(CONFIG_MAPS, ref('a'), { uid: metadata.uid }, signal);
    expect(held.metadata.deletionTimestamp).toBeDefined();
    await client.patch(CONFIG_MAPS, ref('a'), [{ op: 'remove', path: '/metadata/finalizers' }], AS_TEST, signal);
    expect(await client.delete(CONFIG_MAPS, ref('a'), { uid: metadata.uid }, signal)).toBeUndefined();
  });

  test('a kind that answers a delete with the object still counts as gone', async (context) => {
    const { client, ref, signal } = await connectThroughProxy(cluster, context);
    const accounts = await new Discovery(client).resolve('v1', 'ServiceAccount', signal);
    expect(accounts).toMatchObject({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      plural: 'serviceaccounts',
      namespaced: true,
    });
    const { metadata } = await client.create(accounts, { metadata: ref('a') }, AS_TEST, signal);
    expect(await client.delete(accounts, metadata, { uid: metadata.uid }, signal)).toBeUndefined();
    expect(await new Discovery(client).resolve('example.com/v1', 'Nothing', signal)).toBeUndefined();
  });

  test.for(['', '.', '..'])('the name "%s" never reaches the whole collection', async (name, context) => {
    const { client, ref, signal, proxy } = await connectThroughProxy(cluster, context);
    expect(await failure(client.delete(CONFIG_MAPS, ref(name), { uid: 'x' }, signal))).toMatchObject({ code: 400 });
    expect(proxy.requests).toEqual([]);
  });

  test('a long list is read in pages, and its items know their kind', async (context) => {
    const { connect, client, configMap, namespace, signal, proxy } = await connectThroughProxy(cluster, context);
    const direct = await connect({ kubeconfig: cluster.kubeconfig });
    const names = Array.from({ length: 510 }, (_, index) => `c${index}`);
    await Promise.all(names.map((name) => direct.create(CONFIG_MAPS, configMap(name), AS_TEST, signal)));
    const listed = await client.list(CONFIG_MAPS, { namespace, labelSelector: 'watched=yes' }, signal);
    expect(listed.map(({ metadata }) => metadata.name).sort()).toEqual(names.sort());
    expect(listed[0]).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap' });
    expect(proxy.requests).toHaveLength(2);
  });

  test('a list can leave out all but metadata', async (context) => {
    const { client, configMap, namespace, signal, proxy } = await connectThroughProxy(cluster, context);
    await client.create(CONFIG_MAPS, configMap('a', { key: 'canary' }), AS_TEST, signal);
    const listed = await client.list(CONFIG_MAPS, { namespace, metadataOnly: true }, signal);
    expect(listed).toMatchObject([{ kind: 'ConfigMap', metadata: { name: 'a' } }]);
    expect(proxy.requests.at(-1).reply).not.toContain('canary');
  });

  test('calls that a closing connection turns away are sent again, so each gets its own 401', async (context) => {
    const { connect, ref, signal } = await connectThroughProxy(cluster, context);
    const client = await connect({ kubeconfig: cluster.writeKubeconfig('expired') });
    const twice = () =>
      failure(client.get(CONFIG_MAPS, ref('a'), signal).catch(() => client.get(CONFIG_MAPS, ref('a'), signal)));
    const errors = await Promise.all(Array.from({ length: 12 }, twice));
    expect(new Set(errors.map(({ message }) => message.split(': ')[1]))).toEqual(new Set(['401']));
  });

  test.for(['<html>Sign in</html>', '{}', ''])('a 200 that says "%s" is no empty list', async (body, context) => {
    const { client, signal, proxy } = await connectThroughProxy(cluster, context);
    proxy.answer({}, { status: 200, body });
    expect(await failure(client.list(CONFIG_MAPS, {}, signal))).toMatchObject({ code: 0 });
  });

  test('a call ends at its deadline or its signal, and the next one works', async (context) => {
    const { client, connect, ref, signal, proxy } = await connectThroughProxy(cluster, context);
    const held = proxy.hold({ path: '/slow' });
    const stop = new AbortController();
    const aborted = failure(client.get(CONFIG_MAPS, ref('slow'), stop.signal));
    await held.reached;
    stop.abort('enough');
    expect(await aborted).toBe('enough');
    const hasty = await connect({ deadlineMs: 500 });
    expect((await failure(hasty.get(CONFIG_MAPS, ref('slow'), signal))).message).toContain('silent for 0.5 s');
    expect(await eventually(() => hasty.get(CONFIG_MAPS, ref('other'), signal))).toBeUndefined();
  });

  test('a 429 is retried after its Retry-After, with fewer calls at a time', async (context) => {
    const { client, ref, signal, proxy } = await connectThroughProxy(cluster, context);
    const busy = proxy.answer({}, { status: 429, headers: { 'retry-after': '2' } }, { times: 1 });
    await client.get(CONFIG_MAPS, ref('a'), signal);
    expect(proxy.requests[1].at - busy.hits[0].at).toBeGreaterThanOrEqual(1990);

    const held = proxy.hold({ path: '/many' });
    const calls = Array.from({ length: 96 }, () => client.get(CONFIG_MAPS, ref('many'), signal));
    await eventually(() => held.hits.length >= 48);
    await cluster.request('GET', '/version');
    expect(held.hits).toHaveLength(48);
    held.release();
    await Promise.all(calls);
  });

  test('more watches than one connection has streams leave room for calls', async (context) => {
    const { connect, ref, namespace, signal, path } = await connectThroughProxy(cluster, context);
    const client = await connect({ kubeconfig: cluster.kubeconfig });
    const { resourceVersion } = (await cluster.request('GET', path)).body.metadata;
    let open = 0;
    const options = { namespace, resourceVersion, timeoutSeconds: 120, onOpen: () => open++, onEvent() {} };
    for (let count = 0; count < 260; count++) client.watch(CONFIG_MAPS, options, signal).catch(() => {});
    await eventually(() => open === 260);
    expect(await client.get(CONFIG_MAPS, ref('a'), signal)).toBeUndefined();
  });

  test('a fenced client reads, and writes only while it may', async (context) => {
    const { client, configMap, ref, signal, proxy } = await connectThroughProxy(cluster, context);
    let allowed = true;
    const fenced = client.fenced(() => allowed);
    const begun = failure(fenced.apply(CONFIG_MAPS, configMap('a'), AS_TEST, signal));
    allowed = false;
    expect((await begun).message).toContain('does not hold the lease');
    expect(await fenced.get(CONFIG_MAPS, ref('a'), signal)).toBeUndefined();
    expect(proxy.seen({ write: true })).toEqual([]);
  });
});

describe.concurrent('errors', () => {
  test('a rejected value stays out of the error, and its field is named', async (context) => {
    const { client, ref, signal } = await connectThroughProxy(cluster, context);
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { ...ref('a'), labels: { a: 'canary!' } } };
    const error = await failure(client.apply(SECRETS, secret, AS_TEST, signal));
    expect(error.message).toBe(`apply Secret ${secret.metadata.namespace}/a: 422 (field metadata.labels)`);
    expect(everything(error)).not.toContain('canary');
  });

  test('a path or a policy name that the server made of a value is cut off', async (context) => {
    const { client, configMap, signal, proxy } = await connectThroughProxy(cluster, context);
    const message = `Invalid value: "ValidatingAdmissionPolicy 'canary' with binding"`;
    const causes = [{ field: 'data[a.b].canary' }, { field: 'data[canary]' }, { field: 'canary' }, null];
    proxy.answer({}, { status: 422, body: { ...statusObject(422, message), details: { causes } } });
    const error = await failure(client.apply(CONFIG_MAPS, configMap('a', { 'a.b': 'canary' }), AS_TEST, signal));
    expect(error.fields).toEqual(['data[a.b]', 'data']);
    expect(everything(error)).not.toContain('canary');
  });

  test('a field conflict names the field, inside lists too, and force overrides it', async (context) => {
    const { client, ref, signal } = await connectThroughProxy(cluster, context);
    const services = { apiVersion: 'v1', kind: 'Service', plural: 'services' };
    const ports = (targetPort: number) => [
      { name: 'a', port: 1 },
      { name: 'b', port: 80, targetPort },
    ];
    const service = (target: number) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: ref('a'),
      spec: { clusterIP: 'None', ports: ports(target) },
    });
    await client.apply(services, service(1), { manager: 'other' }, signal);
    const error = await failure(client.apply(services, service(2), AS_TEST, signal));
    expect(error).toMatchObject({ code: 409, fieldConflict: true, fields: ['spec.ports[1].targetPort'] });
    expect((await client.apply(services, service(2), { ...AS_TEST, force: true }, signal)).spec).toMatchObject({
      ports: ports(2),
    });
  });

  test('a refusing admission policy is named, and a terminating namespace is recognised', async (context) => {
    const { client, configMap, namespace, signal } = await connectThroughProxy(cluster, context);
    const admission = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
    const validations = [{ expression: "object.metadata.name != 'refused'", message: 'canary' }];
    const metadata = { name: 'no-refused.example.com' };
    await cluster.request('POST', `${admission}ies`, {
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    });
    await cluster.request('POST', `${admission}ybindings`, {
      metadata,
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    });
    const create = (name: string) => failure(client.create(CONFIG_MAPS, configMap(name), AS_TEST, signal));
    // One that gets in before the policy is in force must not block the next try by its name.
    const error = await eventually(async () => {
      await cluster.request('DELETE', `/api/v1/namespaces/${namespace}/configmaps/refused`);
      return create('refused');
    });
    expect(error.policy).toBe(metadata.name);
    expect(everything(error)).not.toContain('canary');

    await cluster.request('PATCH', `/api/v1/namespaces/${namespace}`, {
      metadata: { finalizers: ['example.com/hold'] },
    });
    await cluster.request('DELETE', `/api/v1/namespaces/${namespace}`);
    expect(await eventually(() => create('late'))).toMatchObject({ code: 403, terminating: true });
  });

  test('the token is in no error, after a 401, a 500, a reset or a header that cannot be sent', async (context) => {
    const { connect, ref, signal, proxy } = await connectThroughProxy(cluster, context);
    const client = await connect({ kubeconfig: cluster.writeKubeconfig('canary', proxy) });
    const broken = await connect({ kubeconfig: cluster.writeKubeconfig('can\nary-canary', proxy) });
    proxy.answer({ path: '/echo' }, ({ headers }) => ({ status: 500, body: statusObject(500, headers.authorization) }));
    proxy.reset({ path: '/reset' });
    const errors = await Promise.all(
      ['a', 'echo', 'reset'].map((name) => failure(client.get(CONFIG_MAPS, ref(name), signal))),
    );
    expect(errors.map(({ code }) => code)).toEqual([401, 500, 0]);
    expect(everything([errors, await failure(broken.get(CONFIG_MAPS, ref('a'), signal))])).not.toContain('canary');
  });
});

describe.concurrent('reaching the server', () => {
  const configOf = (clusterEntry: object, user: object) =>
    JSON.stringify({
      'current-context': 'it',
      contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
      clusters: [{ name: 'it', cluster: { server: cluster.url, 'certificate-authority': 'ca.crt', ...clusterEntry } }],
      users: [{ name: 'it', user }],
    });

  async function roundTrip(context, clusterEntry: object, user: object = { token: cluster.adminToken }, files = {}) {
    const { connect, configMap, signal } = await connectThroughProxy(cluster, context);
    const folder = temporaryFolder(
      { config: configOf(clusterEntry, user), 'ca.crt': cluster.ca, ...files },
      context.onTestFinished,
    );
    const client = await connect({ kubeconfig: join(folder, 'config') });
    const work = async () => {
      const { metadata } = await client.apply(CONFIG_MAPS, configMap('a'), AS_TEST, signal);
      expect(await failure(client.delete(CONFIG_MAPS, metadata, { uid: 'x' }, signal))).toMatchObject({ code: 409 });
      expect(await client.delete(CONFIG_MAPS, metadata, { uid: metadata.uid }, signal)).toBeUndefined();
    };
    await work();
    return { folder, work };
  }

  async function listen(context, server) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => server.close().closeAllConnections());
    return `127.0.0.1:${server.address().port}`;
  }

  const relay = (request, response) => {
    const { method, headers, url } = request;
    const upstream = cluster.url + url.replace(/^\/k8s\/clusters\/one/, '');
    const options = { method, headers, ca: cluster.ca, agent: false };
    request.pipe(httpsRequest(upstream, options, (reply) => reply.pipe(response.writeHead(reply.statusCode))));
  };

  test('over plain HTTP with a path prefix, on one kept-alive connection', async (context) => {
    let connections = 0;
    const server = createHttpServer(relay).on('connection', () => connections++);
    await roundTrip(context, { server: `http://${await listen(context, server)}/k8s/clusters/one/` });
    expect(connections).toBe(1);
  });

  test('over TLS without HTTP/2', async (context) => {
    const { cert, key } = await createCertificate();
    const server = `https://${await listen(context, createHttpsServer({ cert, key }, relay))}`;
    await roundTrip(context, { server, 'certificate-authority-data': btoa(cert) });
  });

  /** Connects every tunnel to the test's own API server, whatever name was asked for. */
  const pipeToCluster = (socket, greeting) => {
    const upstream = connectTcp(Number(new URL(cluster.url).port), '127.0.0.1', () => socket.write(greeting));
    socket
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(socket);
  };
  const httpProxy = (asked: string[]) =>
    createHttpServer().on('connect', ({ url }, socket) => {
      asked.push(url);
      pipeToCluster(socket, 'HTTP/1.1 200 OK\r\n\r\n');
    });

  /** Runs a command with this kubeconfig. It gets as far as finding that Berth is not installed, if it connects. */
  async function review(context, clusterEntry: object, user: object, env = {}, files = {}) {
    const cwd = temporaryFolder(
      { config: configOf(clusterEntry, user), 'ca.crt': cluster.ca, ...files },
      context.onTestFinished,
    );
    const { stderr } = await berth(['review', '--kubeconfig=config'], {
      cwd,
      env: { NO_PROXY: '', no_proxy: '', ...env },
    });
    expect(stderr).toContain('not installed');
    return { stderr, cwd };
  }
  const admin = () => ({ token: cluster.adminToken });

  test("through the kubeconfig's proxy-url", async (context) => {
    const asked = [];
    await roundTrip(context, { 'proxy-url': `http://${await listen(context, httpProxy(asked))}` });
    expect(asked).toEqual([new URL(cluster.url).host]);
  });

  test('through a SOCKS proxy', async (context) => {
    const server = createTcpServer((socket) =>
      socket.once('data', () => {
        socket.write(Buffer.of(5, 0));
        socket.once('data', () => pipeToCluster(socket, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)));
      }),
    );
    const proxy = await listen(context, Object.assign(server, { closeAllConnections() {} }));
    await roundTrip(context, {
      server: 'https://cluster.test',
      'tls-server-name': 'localhost',
      'proxy-url': `socks5://${proxy}`,
    });
  });

  test('through HTTPS_PROXY', async (context) => {
    const asked = [];
    const entry = { server: 'https://cluster.test', 'tls-server-name': 'localhost' };
    await review(context, entry, admin(), { HTTPS_PROXY: await listen(context, httpProxy(asked)) });
    expect(asked).toEqual(['cluster.test:443']);
  });

  test.for([
    ['https://a.example.com', 'example.com', false],
    ['https://example.com', '.example.com', true],
    ['https://a.example.com', 'b, *.example.com', false],
    ['https://badexample.com', 'example.com', true],
    ['https://example.com', 'example.com:8443', true],
    ['https://example.com', 'EXAMPLE.com:443', false],
    ['https://10.96.0.1', '10.96.0.0/12', false],
    ['https://10.0.0.1', '10.96.0.0/12,fd00::/8', true],
    ['https://[fd00::1]', 'fd00::/8', false],
    ['https://127.0.0.1', '', false],
    ['https://example.com', '*', false],
  ])('%s under NO_PROXY=%s is proxied: %s', ([server, NO_PROXY, proxied]) => {
    expect(proxyFor(new URL(server), 443, { https_proxy: 'proxy:3128', NO_PROXY })).toBe(
      proxied ? 'http://proxy:3128' : undefined,
    );
  });

  test('with an authority from SSL_CERT_FILE', (context) =>
    review(context, { 'certificate-authority': undefined }, admin(), { SSL_CERT_FILE: 'ca.crt' }));

  test('with an intermediate authority and no root', async (context) => {
    const { intermediate, cert, key } = await certificateChain();
    const server = `https://${await listen(context, createHttpsServer({ cert, key }, relay))}`;
    await roundTrip(context, { server, 'certificate-authority-data': btoa(intermediate) });
  });

  test('with a plug-in that signs in, whose prompt the user sees', async (context) => {
    const answer = JSON.stringify({ kind: 'ExecCredential', status: admin() });
    const args = ['-e', `console.error('Enter the code ABCD'); console.log(${JSON.stringify(answer)})`];
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args };
    expect((await review(context, {}, { exec })).stderr).toContain('Enter the code ABCD');
  });

  test('with an expired OIDC token, which is refreshed and stored', async (context) => {
    const { cert, key } = await createCertificate();
    const forms = [];
    const provider = createHttpsServer({ cert, key }, async (request, response) => {
      if (request.method === 'GET') return response.end(JSON.stringify({ token_endpoint: `${issuer}/token` }));
      forms.push([request.headers.authorization, await text(request)]);
      response.end(JSON.stringify({ id_token: cluster.adminToken, refresh_token: 'second' }));
    });
    const issuer = `https://${await listen(context, provider)}`;
    const config = {
      'idp-issuer-url': issuer,
      'idp-certificate-authority': 'idp.crt',
      'client-id': 'kubectl',
      'client-secret': 'shh',
      'id-token': `e30.${Buffer.from('{"exp":1}').toString('base64url')}.x`,
      'refresh-token': 'first',
    };
    const { cwd } = await review(context, {}, { 'auth-provider': { name: 'oidc', config } }, {}, { 'idp.crt': cert });
    expect(forms).toEqual([
      [`Basic ${btoa('kubectl:shh')}`, 'grant_type=refresh_token&refresh_token=first&client_id=kubectl'],
    ]);
    expect(loadTarget({ kubeconfig: join(cwd, 'config') }).user.authProvider.config).toEqual({
      ...config,
      'id-token': cluster.adminToken,
      'refresh-token': 'second',
    });
  });

  test('with the UID and the extras of the user that it impersonates', async (context) => {
    const user = { ...admin(), as: 'ann', 'as-uid': '7', 'as-user-extra': { 'example.com/scopes': ['a', 'b'] } };
    const folder = temporaryFolder({ config: configOf({}, user), 'ca.crt': cluster.ca }, context.onTestFinished);
    const { connect, signal } = await connectThroughProxy(cluster, context);
    const client = await connect({ kubeconfig: join(folder, 'config') });
    const reviews = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', plural: 'selfsubjectreviews' };
    const { status } = await client.create(reviews, {}, AS_TEST, signal);
    expect(status.userInfo).toMatchObject({ username: 'ann', uid: '7', extra: user['as-user-extra'] });
  });

  test('never with a certificate that the kubeconfig does not trust', async (context) => {
    const { cert } = await createCertificate();
    const error = await failure(roundTrip(context, { 'certificate-authority-data': btoa(cert) }));
    expect(error.message).toMatch(/no answer \(\w*(CERT|SIGN)\w*\)/);
  });

  test('with a token file, which is read again when its token is refused', async (context) => {
    const proxy = (await connectThroughProxy(cluster, context)).proxy;
    const entry = { server: proxy.url, 'certificate-authority-data': btoa(proxy.ca) };
    const { folder, work } = await roundTrip(
      context,
      entry,
      { tokenFile: 'token' },
      { token: `${cluster.adminToken}\n` },
    );
    writeFileSync(join(folder, 'token'), 'rotated');
    proxy.answer({}, ({ headers }) => ({ status: headers.authorization === 'Bearer rotated' ? 418 : 401 }));
    expect(await failure(work())).toMatchObject({ code: 418 });
  });

  test('with an exec plug-in, which is told its API version', async (context) => {
    const script = `console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status: { token: process.env.TOKEN } }))`;
    const env = [{ name: 'TOKEN', value: cluster.adminToken }];
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: process.execPath,
      args: ['-e', script],
      env,
    };
    await roundTrip(context, {}, { exec });
    const failing = { ...exec, args: ['-e', 'console.error("canary"); process.exit(1)'] };
    const error = await failure(roundTrip(context, {}, { exec: failing }));
    expect(error.message).toContain('credential plug-in');
    expect(everything(error)).not.toContain('canary');
  });

  test('as the user that the kubeconfig impersonates', async (context) => {
    expect(await failure(roundTrip(context, {}, { token: cluster.adminToken, as: 'nobody' }))).toMatchObject({
      code: 403,
    });
    await roundTrip(context, {}, { token: cluster.adminToken, as: 'somebody', 'as-groups': ['x', 'system:masters'] });
  });
});

describe('kubeconfig', () => {
  const context = 'contexts: [{name: a, context: {cluster: a, user: a, namespace: ours}}]\n';
  const server = (url: string) => `clusters: [{name: a, cluster: {server: "${url}"}}]\n`;

  test('of the files in KUBECONFIG, missing ones are passed over and the first definition wins', () => {
    const folder = temporaryFolder({
      one: `\ufeffcurrent-context: a\r\n${server('https://127.0.0.1:1')}`,
      'sub/two': `current-context: b\n${context}${server('https://127.0.0.1:2')}users: [{name: a, user: {tokenFile: t}}]`,
    });
    const KUBECONFIG = ['missing', 'one', 'sub/two'].map((name) => join(folder, name)).join(delimiter);
    expect(loadTarget({}, { KUBECONFIG })).toMatchObject({
      namespace: 'ours',
      cluster: { server: 'https://127.0.0.1:1' },
      user: { tokenFile: join(folder, 'sub/t') },
    });
  });

  test.each([
    [undefined, /cannot read the kubeconfig .*ENOENT/],
    ['', /sets no current context/],
    ['just text', /is not a kubeconfig/],
    ['users:\n- token: "canary\n  x: [', /not valid YAML \(line \d\)/],
    ['current-context: *canary', /not valid YAML/],
    ['current-context: b', /no context named "b"/],
    [`current-context: a\n${context}`, /no cluster named "a"/],
    [`current-context: a\n${context}${server('')}`, /no valid server URL/],
    [
      `current-context: a\n${context}${server('https://127.0.0.1:1')}users: [{name: a, user: {tokenFile: t}}]`,
      /token file/,
    ],
  ])('%j is refused with its cause', async (content, message) => {
    const folder = temporaryFolder(content === undefined ? {} : { config: content });
    const error = await failure(KubeClient.connect({ kubeconfig: join(folder, 'config') }));
    expect(error).toBeInstanceOf(KubeconfigError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('canary');
  });
});
