import { memoized } from './memo.ts';
import type { Schema } from './schema.ts';

const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL_SUFFIXES = 'num_kMGTPE';
const BINARY_SUFFIXES = '_KMGTPE';
const UNIT = 10n ** 9n;

export const quantityField = (description: string): Schema => ({
  description,
  'x-kubernetes-int-or-string': true,
  minimum: 0,
  maxLength: 32,
  pattern: '^[0-9]+(\\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$',
});

/** A Kubernetes quantity in billionths, so that sums and comparisons are exact: `0.5` equals `500m`. */
export function parseQuantity(quantity: unknown): bigint | undefined {
  return typeof quantity === 'string' || typeof quantity === 'number' ? amountIn(String(quantity)) : undefined;
}

const amountIn = memoized(256, parseAmount);

function parseAmount(quantity: string): bigint | undefined {
  const [, sign, whole = '', fraction = '', binary, decimal, exponent] = QUANTITY.exec(quantity) ?? [];
  if (whole + fraction === '') return undefined;
  const power = decimal ? 3 * DECIMAL_SUFFIXES.indexOf(decimal) : 9 + Number(exponent ?? 0);
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? BINARY_SUFFIXES.indexOf(binary) : 0);
  const shift = power - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  const amount = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -amount : amount;
}

/** Whether Kubernetes takes this as an amount of a resource: `4Gi`, but neither `4GB` nor `-1`. */
export function isAmount(quantity: unknown): boolean {
  return (parseQuantity(quantity) ?? -1n) >= 0n;
}

export function formatCpu(amount: bigint): string {
  return amount % UNIT === 0n ? String(amount / UNIT) : `${(amount + 999_999n) / 1_000_000n}m`;
}

export function formatMemory(amount: bigint): string {
  let count = (amount + UNIT - 1n) / UNIT;
  let step = 0;
  for (; count > 0n && count % 1024n === 0n && step < BINARY_SUFFIXES.length - 1; step++) count /= 1024n;
  return step === 0 ? String(count) : `${count}${BINARY_SUFFIXES[step]}i`;
}
