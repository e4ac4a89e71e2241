import { existsSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// client-node's entry point, and its KubeConfig class, load every generated API class: 70 MB and half a second.
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { CORE_SCHEMA, dump, mergeTag, YAMLException } from 'js-yaml';
import { isRecord } from '../apis/object.ts';
import { valueAt } from '../apis/path.ts';
import { parseYaml, valueOfYaml } from '../apis/yaml/parse.ts';
import { KubeconfigError, systemCode } from './errors.ts';

export interface KubeconfigOptions {
  /** Default: the files in KUBECONFIG, else ~/.kube/config, else the pod's service account. */
  readonly kubeconfig?: string;
  /** Default: the current context. */
  readonly context?: string;
  /** A user to impersonate, in place of the kubeconfig's own `as`. */
  readonly as?: string;
}

/** One context, with every path in it absolute. */
export interface Target {
  readonly context: string;
  readonly namespace?: string;
  readonly cluster: Cluster;
  readonly user: User & {
    readonly tokenFile?: string;
    /** The Impersonate-* headers. */
    readonly impersonation?: Record<string, string | string[]>;
    /** The kubeconfig that holds this user. */
    readonly file?: string;
  };
}

interface File {
  readonly path: string;
  readonly content: Record<string, unknown>;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Resolves a context as kubectl does: of several files, the first to define a name wins. */
export function loadTarget({ kubeconfig, context }: KubeconfigOptions, env = process.env): Target {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const paths = kubeconfig ? [kubeconfig] : candidates.filter((path) => existsSync(path));
  if (paths.length > 0) return select(paths.map(read), context);
  if (env.KUBERNETES_SERVICE_HOST && listed.length === 0) {
    return inCluster(env.KUBERNETES_SERVICE_HOST, env.KUBERNETES_SERVICE_PORT ?? '443');
  }
  throw new KubeconfigError(`no kubeconfig at ${candidates.join(' or ')}; pass --kubeconfig or set KUBECONFIG`);
}

export function readNamed(what: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new KubeconfigError(`cannot read the ${what} ${path} (${systemCode(error)})`);
  }
}

/** A certificate or a key, which a kubeconfig holds inline or names. */
export function pem(what: string, base64: string | undefined, file: string | undefined): string | undefined {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readNamed(what, file) : undefined;
}

/** Stores refreshed OIDC tokens, as kubectl does: a provider may accept each refresh token only once. */
export function saveTokens({ name, file }: Target['user'], tokens: Record<string, string>): void {
  if (file === undefined) return;
  const stored = read(file);
  Object.assign(valueAt(find([stored], 'user', name).body, ['auth-provider', 'config']) ?? {}, tokens);
  const path = realpathSync(file);
  const draft = `${path}.${process.pid}.tmp`;
  writeFileSync(draft, dump(stored.content, { lineWidth: -1 }), { mode: 0o600 });
  renameSync(draft, path);
}

function read(path: string): File {
  const content = parse(path, readNamed('kubeconfig', path)) ?? {};
  if (!isRecord(content)) throw new KubeconfigError(`${path} is not a kubeconfig`);
  return { path, content };
}

function parse(path: string, source: string): unknown {
  try {
    // kubectl lets a repeated key override the earlier one here.
    return valueOfYaml(parseYaml(source), { json: true, schema: CORE_SCHEMA.withTags(mergeTag) });
  } catch (error) {
    // The parser's message quotes the line, which may hold a token.
    const line = error instanceof YAMLException && error.mark ? ` (line ${error.mark.line + 1})` : '';
    throw new KubeconfigError(`the kubeconfig ${path} is not valid YAML${line}`);
  }
}

function select(files: File[], wanted: string | undefined): Target {
  const context = wanted ?? files.map(({ content }) => text(content['current-context'])).find(Boolean);
  if (!context)
    throw new KubeconfigError(`${describe(files)} sets no current context; pass --context, or another --kubeconfig`);
  const { body } = find(files, 'context', context);
  const user = text(body.user);
  return {
    context,
    namespace: text(body.namespace),
    cluster: clusterOf(find(files, 'cluster', text(body.cluster) ?? '')),
    user: user ? userOf(find(files, 'user', user)) : { name: '' },
  };
}

interface Entry {
  readonly name: string;
  readonly file: string;
  readonly body: Record<string, unknown>;
  /** Resolves a path against the file that holds the entry. */
  absolute(path: unknown): string | undefined;
}

function find(files: File[], section: 'context' | 'cluster' | 'user', name: string): Entry {
  for (const file of files) {
    const entries = file.content[`${section}s`];
    const entry = Array.isArray(entries) ? entries.filter(isRecord).find((each) => each.name === name) : undefined;
    if (!entry) continue;
    const body = entry[section];
    return {
      name,
      file: file.path,
      body: isRecord(body) ? body : {},
      absolute: (path) => (text(path) ? resolve(dirname(file.path), String(path)) : undefined),
    };
  }
  throw new KubeconfigError(`${describe(files)} has no ${section} named "${name}"`);
}

function clusterOf({ name, body, absolute }: Entry): Cluster {
  const server = text(body.server)?.replace(/^(?!\w+:\/\/)/, 'https://') ?? '';
  const [cluster] =
    /^https?:/.test(server) && URL.canParse(server) ? newClusters([{ name, cluster: { ...body, server } }]) : [];
  if (!cluster) throw new KubeconfigError(`the cluster "${name}" in the kubeconfig has no valid server URL`);
  if (cluster.proxyUrl && !(/^(https?|socks5):/.test(cluster.proxyUrl) && URL.canParse(cluster.proxyUrl))) {
    throw new KubeconfigError(`the proxy-url of the cluster "${name}" must be an http, https or socks5 URL`);
  }
  return { ...cluster, caFile: absolute(cluster.caFile) };
}

function userOf({ name, file, body, absolute }: Entry): Target['user'] {
  const [user = { name }] = newUsers([{ name, user: { ...body, 'token-file': undefined } }]);
  const command = text(user.exec?.command);
  const extras = Object.entries(isRecord(body['as-user-extra']) ? body['as-user-extra'] : {});
  const headers = [
    ['user', body.as],
    ['uid', body['as-uid']],
    ['group', body['as-groups']],
    ...extras.map(([key, values]) => [`extra-${encodeURIComponent(key)}`, values]),
  ];
  const impersonation = headers.flatMap(([key, value]) =>
    value ? [[`impersonate-${key}`, [value].flat().map(String)]] : [],
  );
  return {
    ...user,
    certFile: absolute(user.certFile),
    keyFile: absolute(user.keyFile),
    tokenFile: absolute(body.tokenFile ?? body['token-file']),
    exec: command && /[\\/]/.test(command) ? { ...user.exec, command: absolute(command) } : user.exec,
    impersonation: Object.fromEntries(impersonation),
    file,
  };
}

function inCluster(host: string, port: string): Target {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    context: 'in-cluster',
    cluster: { name: 'in-cluster', server, caFile: join(SERVICE_ACCOUNT, 'ca.crt'), skipTLSVerify: false },
    user: { name: 'in-cluster', tokenFile: join(SERVICE_ACCOUNT, 'token') },
  };
}

function describe(files: File[]): string {
  return `the kubeconfig ${files.map(({ path }) => path).join(delimiter)}`;
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}
