import { once } from 'node:events';
import { request } from 'node:http';
import { dirname, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { dial } from './dial.ts';
import { KubeconfigError } from './errors.ts';
import { pem, saveTokens, type Target } from './kubeconfig.ts';

/** A token is refreshed this long before it expires. */
const MARGIN_MS = 10_000;
const DEADLINE_MS = 30_000;

/** The ID token of a kubeconfig's `oidc` auth provider, refreshed if it has expired. */
export async function idToken(user: Target['user']): Promise<string> {
  const config: Record<string, string | undefined> = user.authProvider?.config ?? {};
  const { 'id-token': current = '', 'refresh-token': refreshToken, 'idp-issuer-url': issuer } = config;
  const [, claims = ''] = current.split('.');
  const { exp = 0 } = JSON.parse(Buffer.from(claims, 'base64url').toString() || '{}');
  if (exp * 1000 > Date.now() + MARGIN_MS) return current;
  if (!refreshToken || !issuer)
    throw new KubeconfigError('the OIDC token has expired and cannot be refreshed; sign in again');

  const caFile = config['idp-certificate-authority'];
  const ca = pem(
    'OIDC authority',
    config['idp-certificate-authority-data'],
    caFile && resolve(dirname(user.file ?? ''), caFile),
  );
  const { token_endpoint: endpoint = '' } = await call(
    `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`,
    ca,
  );
  const { 'client-id': id = '', 'client-secret': secret } = config;
  const form = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken, client_id: id });
  const auth = secret && `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`;
  const { id_token: token, refresh_token: next = refreshToken } = await call(endpoint, ca, form, auth);
  if (!token) throw new KubeconfigError('the OIDC provider did not refresh the token; sign in again');
  saveTokens(user, Object.assign(config, { 'id-token': token, 'refresh-token': next }) as Record<string, string>);
  return token;
}

async function call(url: string, ca?: string, form?: URLSearchParams, auth?: string): Promise<Record<string, string>> {
  // The sockets do not keep the process alive, so this timer must.
  using _alive = setTimeout(() => {}, DEADLINE_MS);
  const socket = await dial({ server: url }, { ca }, ['http/1.1']);
  const { host, pathname, search } = new URL(url);
  const sent = request({
    createConnection: () => socket,
    method: form ? 'POST' : 'GET',
    path: pathname + search,
    headers: { host, ...(form && { 'content-type': 'application/x-www-form-urlencoded' }) },
    auth,
    signal: AbortSignal.timeout(DEADLINE_MS),
  });
  const [response] = await once(sent.end(form?.toString()), 'response');
  return (await json(response)) as Record<string, string>;
}
