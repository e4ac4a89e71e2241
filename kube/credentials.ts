import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import type { OutgoingHttpHeaders } from 'node:http';
import { isatty } from 'node:tty';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import type { Certificates } from './dial.ts';
import { KubeconfigError, systemCode } from './errors.ts';
import { type KubeconfigOptions, loadTarget, pem, readNamed, type Target } from './kubeconfig.ts';
import { idToken } from './oidc.ts';

export interface Identity {
  readonly headers: OutgoingHttpHeaders;
  readonly certificates: Certificates;
}

const REREAD_MS = 60_000;

/** The client's credentials. They are read again every minute, and whenever the server rejects them. */
export class Credentials {
  readonly #options: KubeconfigOptions;
  #target: Target;
  #exec = execAuth();
  #identity?: Promise<Identity>;
  #readAt = 0;

  constructor(options: KubeconfigOptions, target: Target) {
    this.#options = { kubeconfig: options.kubeconfig, context: target.context, as: options.as };
    this.#target = target;
  }

  current(): Promise<Identity> {
    if (this.#identity && performance.now() - this.#readAt < REREAD_MS) return this.#identity;
    if (this.#readAt > 0) this.#reload();
    const identity = this.#read();
    identity.catch(() => this.reject(identity));
    this.#readAt = performance.now();
    this.#identity = identity;
    return identity;
  }

  /** Discards an identity from `current`. It is read again only once, however many requests failed with it. */
  reject(identity: Promise<Identity>): void {
    if (identity !== this.#identity) return;
    this.#identity = undefined;
    this.#exec = execAuth();
  }

  #reload(): void {
    try {
      const target = loadTarget(this.#options);
      // Credentials for another cluster must never be sent to this one.
      if (target.cluster.server === this.#target.cluster.server) this.#target = target;
    } catch (error) {
      // The kubeconfig may be half written, so keep using the last good one.
      if (!(error instanceof KubeconfigError)) throw error;
    }
  }

  async #read(): Promise<Identity> {
    const { cluster, user } = this.#target;
    const issued = await this.#askPlugin();
    const token = user.tokenFile ? readNamed('token file', user.tokenFile) : user.token;
    const basic = user.username && `Basic ${Buffer.from(`${user.username}:${user.password}`).toString('base64')}`;
    const authorization = token ? `Bearer ${String(token).trim()}` : (issued.headers.Authorization ?? basic);
    return {
      headers: {
        ...(authorization && { authorization }),
        ...(this.#options.as ? { 'impersonate-user': this.#options.as } : user.impersonation),
      },
      certificates: {
        ca: pem('certificate authority', cluster.caData, cluster.caFile),
        cert: issued.cert ?? pem('client certificate', user.certData, user.certFile),
        key: issued.key ?? pem('client key', user.keyData, user.keyFile),
      },
    };
  }

  async #askPlugin(): Promise<Issued> {
    const { user } = this.#target;
    const issued: Issued = { headers: {} };
    try {
      if (user.exec) {
        await this.#exec.applyAuthentication({ ...user, exec: withExecInfo(this.#target) }, issued);
      } else if (user.authProvider?.name === 'oidc') issued.headers.Authorization = `Bearer ${await idToken(user)}`;
      return issued;
    } catch (error) {
      if (error instanceof KubeconfigError) throw error;
      // What a plug-in printed may hold a credential.
      const advice = systemCode(error) === 'ENOENT' ? 'is not installed' : 'failed; run kubectl to sign in or see why';
      throw new KubeconfigError(`the credential plug-in ${user.exec?.command ?? 'oidc'} ${advice}`);
    }
  }
}

interface Issued {
  headers: Record<string, string>;
  cert?: string;
  key?: string;
}

/** A plug-in that signs in shows its prompt on standard error, and may read the terminal. client-node would hide both. */
function execAuth(): ExecAuth {
  const execFn = (command: string, args: string[], options: SpawnOptions): ChildProcess => {
    const child = spawn(command, args, { ...options, stdio: [isatty(0) ? 'inherit' : 'ignore', 'pipe', 'pipe'] });
    child.stderr?.pipe(process.stderr, { end: false });
    return child;
  };
  const auth = new ExecAuth();
  Reflect.set(auth, 'execFn', execFn);
  return auth;
}

/** Plug-ins expect KUBERNETES_EXEC_INFO, which client-node does not set. */
function withExecInfo({ cluster, user: { exec } }: Target): unknown {
  const described = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const spec = {
    interactive: isatty(0) && exec.interactiveMode !== 'Never',
    cluster: exec.provideClusterInfo ? described : undefined,
  };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  return { ...exec, args: exec.args ?? [], env: [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] };
}
