import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startBerth } from '../../support/berth.ts';
import { expectNoCanary, outwardText } from '../../support/outward.ts';
import { putSecret, readSecret, tenantOf } from '../../support/postgres.ts';
import { berth as cli, ROOT, temporaryFolder } from '../../support/run.ts';

const guide = readFileSync(join(ROOT, 'docs/outside-resources.md'), 'utf8');
const TOKEN = 'brokerCanary51d0e2';

async function startBroker() {
  const queues = new Map();
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    const body = JSON.parse((await text(request)) || '{}');
    if (headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
    if (method === 'PUT' || method === 'PATCH') queues.set(url, { ...queues.get(url), ...body });
    if (method === 'DELETE') queues.delete(url);
    return response.writeHead(queues.has(url) ? 200 : 404).end(JSON.stringify(queues.get(url)));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, queues: () => [...queues.values()] };
}

test("the guide's platform provisions, changes, retains and deletes a queue", async () => {
  const [, code] = /```ts\n(\/\/ berth.config.ts\n.*?)```/s.exec(guide);
  const berth = await startBerth({ platform: join(temporaryFolder({ 'berth.config.ts': code }), 'berth.config.ts') });
  onTestFinished(berth.stop);
  const { url, queues } = await startBroker();
  const { team, namespace, revocations } = await tenantOf(berth);
  const id = `${team}/jobs`;
  const file = (spec = {}) => berth.file('Queue', id, { environment: 'dev', ...spec });
  const remove = () => berth.remove('Queue', id).then(() => berth.gone('Queue', id));

  await putSecret(berth, 'berth-system/broker', { url, token: 'wrong' });
  await file();
  await berth.reason('Queue', id, 'OutsideRefused');
  await putSecret(berth, 'berth-system/broker', { url, token: TOKEN });
  await berth.ready('Queue', id);
  const { password } = await readSecret(berth, `${namespace}/jobs`);
  expect(queues()).toMatchObject([{ enabled: true, password, maxLength: 1000 }]);

  await file({ maxLength: 5 });
  await berth.ready('Queue', id);
  await remove();
  expect(queues()).toMatchObject([{ enabled: false, password, maxLength: 5 }]);

  await file({ deletionPolicy: 'Delete' });
  await berth.ready('Queue', id);
  await remove();
  expect(queues()).toEqual([]);
  expect(await revocations()).toMatchObject([{ system: 'broker' }, { system: 'broker' }]);
  expectNoCanary(await outwardText(berth), [TOKEN, password]);
  expect(berth.faults).toEqual([]);
});

test("the guide's command starts a PostgreSQL server of its own, on which the example becomes Ready", async () => {
  const [, command] = /^berth (dev .*)$/m.exec(guide);
  const result = await cli([...command.split(' '), '--once']);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('orders') });
});
