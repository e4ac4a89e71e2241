import { expect } from 'vitest';
import type { Berth } from './berth.ts';
import { berth as command } from './run.ts';
import { eventually } from './wait.ts';

/** Waits for a Lockout's condition Contained to have this reason, and gives the Lockout's status. */
export function contained(berth: Berth, name: string, reason = 'Contained') {
  return eventually(async () => {
    const { status, metadata } = await berth.get('Lockout', name);
    const condition = status.conditions?.find(({ type }) => type === 'Contained');
    expect(condition, JSON.stringify(status.left)).toMatchObject({
      reason,
      status: reason === 'Contained' ? 'True' : 'False',
      observedGeneration: metadata.generation,
    });
    return status;
  });
}

/** Waits until exactly these things are left, each as `Kind/name who`. */
export function leftAre(berth: Berth, name: string, ...expected: string[]) {
  return eventually(async () => {
    const { left = [] } = (await berth.get('Lockout', name)).status;
    expect(left.map(({ object, who }) => `${object} ${who}`).sort()).toEqual(expected.sort());
    return left;
  });
}

export async function review(berth: Berth, ...args: string[]) {
  const { code, stdout, stderr } = await command([
    'review',
    '--kubeconfig',
    berth.cluster.kubeconfig,
    '-ojson',
    ...args,
  ]);
  const report = JSON.parse(stdout || expect.fail(stderr));
  const high = report.attention
    ?.filter(({ severity }) => severity === 'high')
    .map(({ concern, about }) => `${concern} ${about}`);
  return { ...report, code, high, stdout };
}
