import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isInternet } from '../../../engine/network/breadth.ts';
import { intersect, isCovered } from '../../../engine/network/intersection.ts';
import { networkChanges } from '../../../engine/network/paths.ts';

const SEED = { seed: 1, numRuns: 1000 };

// A world that is small enough to try every connection in it: 16 addresses, 4 pods, and 6 ports in 2 protocols.
const range = (length: number) => Array.from({ length }, (_, index) => index);
const pods = ['a', 'b'].flatMap((team) => ['web', 'db'].map((app) => ({ team, app })));
const ends = [...range(16).map((address) => ({ address })), ...pods];
const CONNECTIONS = ends.flatMap((end) =>
  ['TCP', 'UDP'].flatMap((protocol) => range(6).map((port) => ({ ...end, protocol, port: port + 1 }))),
);

const block = fc
  .tuple(fc.nat(15), fc.nat(4))
  .map(([address, bits]) => `10.0.0.${(address >> bits) << bits}/${32 - bits}`);
const holds = (cidr: string, address: number) => {
  const [first, prefix] = cidr.slice('10.0.0.'.length).split('/').map(Number);
  return address >= first && address < first + 2 ** (32 - prefix);
};
const isInside = (hole, cidr) =>
  hole !== cidr && range(16).every((address) => !holds(hole, address) || holds(cidr, address));
const selector = (key, values) => fc.constantFrom({}, ...values.map((value) => ({ matchLabels: { [key]: value } })));
const peer = fc.oneof(
  fc
    .tuple(block, fc.array(block, { maxLength: 2 }))
    .map(([cidr, holes]) => ({ ipBlock: { cidr, except: holes.filter((hole) => isInside(hole, cidr)) } })),
  fc.record({ namespaceSelector: selector('team', ['a', 'b']), podSelector: selector('app', ['web', 'db']) }),
);
const port = fc
  .tuple(fc.constantFrom(undefined, 'TCP', 'UDP'), fc.nat(4), fc.nat(2))
  .map(([protocol, first, more]) => ({
    protocol,
    port: first || undefined,
    endPort: first && more ? first + more : undefined,
  }));
const opening = fc.record({ peers: fc.array(peer, { maxLength: 3 }), ports: fc.array(port, { maxLength: 2 }) });

function admits({ peers, ports }, connection) {
  const selects = ({ matchLabels = {} }) =>
    Object.entries(matchLabels).every(([key, value]) => connection[key] === value);
  const reaches = ({ ipBlock, namespaceSelector, podSelector }) =>
    ipBlock
      ? holds(ipBlock.cidr, connection.address) && !ipBlock.except?.some((hole) => holds(hole, connection.address))
      : 'app' in connection && selects(namespaceSelector) && selects(podSelector);
  const opens = ({ protocol = 'TCP', port: first = 0, endPort = first || 65_535 }) =>
    protocol === connection.protocol && first <= connection.port && connection.port <= endPort;
  return (peers.length === 0 || peers.some(reaches)) && (ports.length === 0 || ports.some(opens));
}
const admitted = (openings) => new Set(CONNECTIONS.filter((each) => openings.some((one) => admits(one, each))));
const twoSides = (check) => fc.assert(fc.property(opening, fc.array(opening, { maxLength: 3 }), check), SEED);

test('an intersection admits nothing that either side does not', async () => {
  await twoSides((one, others) =>
    admitted(intersect(one, others)).isSubsetOf(admitted([one]).intersection(admitted(others))),
  );
});

test('an intersection keeps every connection by address that both sides admit', async () => {
  await twoSides((one, others) => {
    const lost = admitted([one])
      .intersection(admitted(others))
      .difference(admitted(intersect(one, others)));
    expect([...lost].filter((connection) => 'address' in connection)).toEqual([]);
  });
});

test('a rule is covered only if the others admit all that it does, and always by itself', async () => {
  await twoSides((one, others) => {
    if (isCovered(one, others)) expect(admitted([one]).isSubsetOf(admitted(others))).toBe(true);
    expect(intersect(one, [...others, one])).toEqual([one]);
  });
});

test('the first policy of a namespace closes it to everyone', () => {
  const closed = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    spec: { podSelector: {}, policyTypes: ['Ingress'] },
  };
  expect(networkChanges([], [closed], true)).toEqual([
    { change: 'closes', direction: 'Ingress', peer: 'anywhere', ports: ['all ports'] },
  ]);
});

test('a block is the internet only if it leaves out link-local addresses too, where clouds serve credentials', () => {
  const except = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10'];
  expect(isInternet({ cidr: '0.0.0.0/0', except })).toBe(false);
  expect(isInternet({ cidr: '0.0.0.0/0', except: [...except, '169.254.0.0/16'] })).toBe(true);
});

test('what is left of a path that is narrowed is not told as newly open', () => {
  const to = (cidr) => [
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      spec: { podSelector: {}, egress: [{ to: [{ ipBlock: { cidr } }] }] },
    },
  ];
  expect(networkChanges(to('10.0.0.0/8'), to('10.1.0.0/16'), false).map(({ remains }) => remains)).toEqual([
    undefined,
    true,
  ]);
  expect(networkChanges(to('10.1.0.0/16'), to('10.0.0.0/8'), false).map(({ remains }) => remains)).toEqual([
    undefined,
    undefined,
  ]);
});
