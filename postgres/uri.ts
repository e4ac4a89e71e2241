import { CredentialsRefused, type OutsideCall } from 'berth';

type Call = Pick<OutsideCall, 'id' | 'credentials'>;

/** The URI with which Berth itself connects to the server. */
export function adminUri({ credentials: { uri = '' } }: Call): URL {
  const url = URL.canParse(uri) ? new URL(uri) : undefined;
  if (!url?.hostname || !/^postgres(ql)?:$/.test(url.protocol)) throw new CredentialsRefused();
  url.port ||= '5432';
  if (url.pathname.length <= 1) url.pathname = '/postgres';
  return url;
}

/** The Service Binding keys for a login. Only `sslmode` is copied from the admin URI, as the rest may be secret. */
export function connectionKeys(call: Call, password: string): Record<string, string> {
  const { host, hostname, port, searchParams } = adminUri(call);
  const sslmode = searchParams.get('sslmode');
  const query = sslmode ? `?${new URLSearchParams({ sslmode })}` : '';
  const name = encodeURIComponent(call.id);
  return {
    type: 'postgresql',
    host: hostname.replace(/^\[(.*)\]$/, '$1'),
    port,
    database: call.id,
    username: call.id,
    uri: `postgresql://${name}:${encodeURIComponent(password)}@${host}/${name}${query}`,
  };
}
