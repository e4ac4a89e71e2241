import type { OutgoingHttpHeaders } from 'node:http';
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import { KubeconfigError, systemCode } from './errors.ts';
import { type KubeconfigOptions, loadTarget, readNamed, type Target } from './kubeconfig.ts';

export interface Certificates {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface Identity {
  readonly headers: OutgoingHttpHeaders;
  readonly certificates: Certificates;
}

const REREAD_MS = 60_000;

/** The client's credentials. They are read again every minute, and whenever the server rejects them. */
export class Credentials {
  readonly #options: KubeconfigOptions;
  #target: Target;
  #exec = new ExecAuth();
  #identity?: Promise<Identity>;
  #readAt = 0;

  constructor(options: KubeconfigOptions, target: Target) {
    this.#options = { kubeconfig: options.kubeconfig, context: target.context };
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
    this.#exec = new ExecAuth();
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
        ...(user.impersonateUser && { 'impersonate-user': user.impersonateUser }),
        ...(user.impersonateGroups && { 'impersonate-group': user.impersonateGroups }),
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
      } else if (user.authProvider?.name === 'oidc') {
        const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
        await new OpenIDConnectAuth().applyAuthentication(user, issued);
      }
      return issued;
    } catch (error) {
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

/** Plug-ins expect KUBERNETES_EXEC_INFO, which client-node does not set. */
function withExecInfo({ cluster, user: { exec } }: Target): unknown {
  const described = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? described : undefined };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  return { ...exec, args: exec.args ?? [], env: [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] };
}

function pem(what: string, base64: string | undefined, file: string | undefined): string | undefined {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readNamed(what, file) : undefined;
}
