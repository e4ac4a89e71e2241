import { chownSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createCertificate } from '../../../local/credentials.ts';
import { startPostgres } from '../../../local/postgres.ts';
import { useBerth } from '../../support/berth.ts';
import { PLATFORM, putSecret, query, tenantOf } from '../../support/postgres.ts';
import { temporaryFolder } from '../../support/run.ts';

const berth = useBerth({ platform: PLATFORM });
let server: Awaited<ReturnType<typeof startPostgres>>;
let authority: string;

beforeAll(async () => {
  const { cert, key } = await createCertificate();
  [server, authority] = [await startPostgres(), cert];
  await server.stopServer();
  const data = join(dirname(server.logFile), 'data');
  const files = {
    'server.crt': cert,
    'server.key': key,
    'postgresql.auto.conf': 'ssl = on\n',
    'pg_hba.conf': 'hostssl all all 127.0.0.1/32 scram-sha-256\n',
  };
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(data, name), content, { mode: 0o600 });
    chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
  }
  await server.startServer();
});
afterAll(() => server?.stop());

test('a URI with no sslmode works on a server that demands TLS', async () => {
  await expect(query(server.uri, 'SELECT 1')).rejects.toThrow('no encryption');
  await putSecret(berth, 'berth-system/postgres', { uri: server.uri });
  await (await tenantOf(berth)).provision('orders');
});

test("the authority in Berth's Secret is checked, and reaches each request's Secret", async () => {
  await putSecret(berth, 'berth-system/postgres', { uri: server.uri, 'ca.crt': (await createCertificate()).cert });
  const tenant = await tenantOf(berth);
  await tenant.file('orders');
  await berth.reason('Database', `${tenant.team}/orders`, 'OutsideRefused');

  await putSecret(berth, 'berth-system/postgres', { uri: server.uri, 'ca.crt': authority });
  const secret = await tenant.provision('orders');
  expect(secret).toMatchObject({ 'ca.crt': authority, uri: expect.stringMatching(/sslmode=verify-full$/) });
  const file = join(temporaryFolder({ 'ca.crt': secret['ca.crt'] }), 'ca.crt');
  expect(await query(`${secret.uri}&sslrootcert=${file}`, 'SELECT 1')).toHaveLength(1);
});
