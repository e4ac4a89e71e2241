import { isIP, SocketAddress } from 'node:net';
import { memoized } from './memo.ts';

/** An inclusive run of addresses. */
export interface AddressRange {
  readonly family: 4 | 6;
  readonly first: bigint;
  readonly last: bigint;
}

export interface Cidr extends AddressRange {
  readonly prefix: number;
  /** False for `10.1.2.3/8`, which could mean one host or the whole network. */
  readonly aligned: boolean;
}

export const parseCidr: (text: string) => Cidr | undefined = memoized(256, parseBlock);

function parseBlock(text: string): Cidr | undefined {
  const [, address = '', length] = /^([0-9a-fA-F:.]+)\/(\d{1,3})$/.exec(text) ?? [];
  const family = isIP(address) === 4 ? 4 : 6;
  const prefix = Number(length);
  const hostBits = (family === 4 ? 32 : 128) - prefix;
  if (isIP(address) === 0 || hostBits < 0) return undefined;
  const value = family === 4 ? ipv4Value(address) : ipv6Value(address);
  const hosts = (1n << BigInt(hostBits)) - 1n;
  return { family, prefix, first: value & ~hosts, last: value | hosts, aligned: (value & hosts) === 0n };
}

function ipv4Value(address: string): bigint {
  return address.split('.').reduce((value, octet) => (value << 8n) | BigInt(octet), 0n);
}

function ipv6Value(address: string): bigint {
  const canonical = new SocketAddress({ address, family: 'ipv6' }).address;
  const [head = '', tail = ''] = canonical.split('::').map((half) => half.split(':').map(hexDigits).join(''));
  return BigInt(`0x${head}${tail.padStart(32 - head.length, '0')}`);
}

function hexDigits(group: string): string {
  return group.includes('.') ? ipv4Value(group).toString(16).padStart(8, '0') : group.padStart(4, '0');
}

/** Where pods, nodes and the networks around a cluster usually live. */
export const PRIVATE_NETWORKS = {
  4: ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'],
  6: ['fc00::/7'],
} as const;

/** The private networks, carrier-grade NAT (often used for pods) and link-local (where clouds serve credentials). */
export const NOT_INTERNET = {
  4: [...PRIVATE_NETWORKS[4], '100.64.0.0/10', '169.254.0.0/16'],
  6: [...PRIVATE_NETWORKS[6], 'fe80::/10'],
} as const;

/** Where a node answers DNS: NodeLocal DNSCache, the same as Kubespray installs it, and GKE's Cloud DNS. */
export const NODE_RESOLVERS: readonly string[] = ['169.254.20.10/32', '169.254.25.10/32', '169.254.169.254/32'];
