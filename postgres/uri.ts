import { CredentialsRefused, type OutsideCall } from 'berth';
import type { ClientConfig } from 'pg';

type Call = Pick<OutsideCall, 'id' | 'credentials'>;

/** The URI with which Berth itself connects to the server. */
function adminUri({ credentials: { uri = '' } }: Call): URL {
  const url = URL.canParse(uri) ? new URL(uri) : undefined;
  if (!url?.hostname || !/^postgres(ql)?:$/.test(url.protocol)) throw new CredentialsRefused();
  url.port ||= '5432';
  if (url.pathname.length <= 1) url.pathname = '/postgres';
  return url;
}

/** The key of the server's certificate authority, in Berth's Secret and in each request's. */
const CA = 'ca.crt';

/** As for psql, except that an authority in the Secret is there to be checked. */
function sslModeOf(call: Call): string | undefined {
  return adminUri(call).searchParams.get('sslmode') ?? (call.credentials[CA] ? 'verify-full' : undefined);
}

/** The ways to connect, in the order to try them. Without an sslmode, TLS is used unless the server has none. */
export function connectionsTo(call: Call): ClientConfig[] {
  const url = adminUri(call);
  const mode = sslModeOf(call) ?? 'prefer';
  const ca = call.credentials[CA];
  url.searchParams.set('application_name', 'berth');
  // With this, sslmode means what it does to psql. The driver lets the URI's settings win over those given beside it.
  url.searchParams.set('uselibpqcompat', 'true');
  const withMode = (sslmode: string): ClientConfig => {
    url.searchParams.set('sslmode', sslmode);
    return { connectionString: url.href };
  };
  if (mode === 'prefer' || mode === 'allow') return [withMode('require'), withMode('disable')];
  if (!ca || mode === 'disable') return [withMode(mode)];
  url.searchParams.delete('sslmode');
  const anyName = mode !== 'verify-full' && { checkServerIdentity: () => undefined };
  return [{ connectionString: url.href, ssl: { ca, host: url.hostname.replace(/^\[|\]$/g, ''), ...anyName } }];
}

/** The Service Binding keys for a login. Only `sslmode` is copied from the admin URI, as the rest may be secret. */
export function connectionKeys(call: Call, password: string): Record<string, string> {
  const { host, hostname, port } = adminUri(call);
  const sslmode = sslModeOf(call);
  const ca = call.credentials[CA];
  const query = sslmode ? `?${new URLSearchParams({ sslmode })}` : '';
  const name = encodeURIComponent(call.id);
  return {
    type: 'postgresql',
    host: hostname.replace(/^\[(.*)\]$/, '$1'),
    port,
    database: call.id,
    username: call.id,
    ...(ca && { [CA]: ca }),
    uri: `postgresql://${name}:${encodeURIComponent(password)}@${host}/${name}${query}`,
  };
}
