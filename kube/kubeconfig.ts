import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// client-node's entry point, and its KubeConfig class, load every generated API class: 70 MB and half a second.
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { CORE_SCHEMA, mergeTag, YAMLException } from 'js-yaml';
import { isRecord } from '../apis/object.ts';
import { parseYaml, valueOfYaml } from '../apis/yaml.ts';
import { KubeconfigError, systemCode } from './errors.ts';

export interface KubeconfigOptions {
  /** Default: the files in KUBECONFIG, else ~/.kube/config, else the pod's service account. */
  readonly kubeconfig?: string;
  /** Default: the current context. */
  readonly context?: string;
}

/** One context, with every path in it absolute. */
export interface Target {
  readonly context: string;
  readonly namespace?: string;
  readonly cluster: Cluster;
  readonly user: User & { readonly tokenFile?: string; readonly impersonateGroups?: string[] };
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
  if (cluster.proxyUrl && !(cluster.proxyUrl.startsWith('http://') && URL.canParse(cluster.proxyUrl))) {
    throw new KubeconfigError(`the proxy-url of the cluster "${name}" must be an http:// URL`);
  }
  return { ...cluster, caFile: absolute(cluster.caFile) };
}

function userOf({ name, body, absolute }: Entry): Target['user'] {
  const [user = { name }] = newUsers([{ name, user: { ...body, 'token-file': undefined } }]);
  const command = text(user.exec?.command);
  const groups = body['as-groups'];
  return {
    ...user,
    certFile: absolute(user.certFile),
    keyFile: absolute(user.keyFile),
    tokenFile: absolute(body.tokenFile ?? body['token-file']),
    exec: command && /[\\/]/.test(command) ? { ...user.exec, command: absolute(command) } : user.exec,
    impersonateGroups: Array.isArray(groups) ? groups.map(String) : undefined,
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
