import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readAudit } from '../../../review/audit-log.ts';
import { temporaryFolder } from '../../support/run.ts';

const event = (username: string, more = {}) =>
  JSON.stringify({
    kind: 'Event',
    stage: 'ResponseComplete',
    verb: 'get',
    user: { username, groups: [`of-${username}`, 'system:authenticated'] },
    objectRef: { namespace: 'shop', resource: 'secrets', name: 'stripe' },
    responseStatus: { code: 200 },
    requestReceivedTimestamp: '2030-01-01T10:00:00.123456Z',
    ...more,
    // As the API server writes it.
  }).replaceAll('&', '\\u0026');
const read = (content: string | Buffer, user = 'sam') =>
  readAudit([join(temporaryFolder({ log: content }), 'log')], user);

test('a call counts once, at the stage that tells most, and only for the exact name', async () => {
  const exec = { verb: 'create', objectRef: { namespace: 'shop', resource: 'pods', subresource: 'exec', name: 'web' } };
  const lines = [
    event('sam', { stage: 'RequestReceived' }),
    event('sam'),
    event('sam', { responseStatus: { code: 403 }, requestReceivedTimestamp: '2030-01-02T10:00:00.000000Z' }),
    event('sam', { ...exec, stage: 'ResponseStarted' }),
    event('sam', exec),
    event('admin', { impersonatedUser: { username: 'sam', groups: ['borrowed'] } }),
    event('samantha'),
    event('sam').slice(0, 100),
  ];
  expect(await read(lines.join('\n'))).toMatchObject({
    groups: ['of-sam'],
    damaged: 1,
    namesakes: [],
    activity: [
      { resource: 'pods/exec', allowed: 1, names: ['web'] },
      {
        resource: 'secrets',
        allowed: 2,
        refused: 1,
        last: '2030-01-02T10:00:00Z',
        lastAllowed: '2030-01-01T10:00:00Z',
      },
    ],
  });
});

test('every call is found, wherever the pieces of the file end and however it was saved', async () => {
  const lines = fc.array(fc.tuple(fc.constantFrom('r&d é', 'other'), fc.integer({ min: 0, max: 400_000 })), {
    minLength: 1,
    maxLength: 12,
  });
  const property = fc.asyncProperty(
    lines,
    fc.constantFrom('\n', '\r\n'),
    fc.constantFrom('', '\ufeff', '\n'),
    async (calls, end, start) => {
      const log = calls.map(([user, size]) => event(user, { userAgent: 'é'.repeat(size) })).join(end);
      const { activity } = await read(start + log, 'r&d é');
      expect(activity[0]?.allowed ?? 0).toBe(calls.filter(([user]) => user !== 'other').length);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test.for([
  ['', 'is empty'],
  ['I0101 a log of the server itself\n', 'is no audit log'],
  [gzipSync(event('sam')), 'zcat'],
  [Buffer.from(`\ufeff${event('sam')}\n`, 'utf16le'), 'UTF-8'],
])('what is no audit log is refused, and not read as an innocent one: %#', async ([content, message]) => {
  await expect(read(content)).rejects.toThrow(message);
});
