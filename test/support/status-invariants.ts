import { REASONS } from '../../apis/reasons.ts';

const OWN = ['Ready', 'Reconciling', 'Stalled', 'Expired'];

/** What is wrong with one stored version of a request's, a Team's or a Lockout's status. */
export function statusFaults({ metadata, status }): string[] {
  const conditions = (status?.conditions ?? []).filter(({ type }) => OWN.includes(type));
  const shape = conditions.map(({ type, status }) => `${type}=${status}`).join(' ');
  if (status?.observedGeneration === -1) return shape === '' ? [] : ['has conditions but no observed generation'];

  const [first, second] = conditions;
  const kind = REASONS[first?.reason]?.[0];
  const states = (status?.access ?? []).map(({ state }) => state);
  const invariants = {
    'is one of the four shapes': /^(Ready=True|Expired=True|Ready=False (Reconciling|Stalled)=True)$/.test(shape),
    'observes no future generation': status?.observedGeneration <= metadata.generation,
    'has conditions of the observed generation': conditions.every(
      ({ observedGeneration }) => observedGeneration === status.observedGeneration,
    ),
    'has a short message and a time': conditions.every(
      ({ message, lastTransitionTime }) => message?.length > 0 && message.length <= 1000 && lastTransitionTime,
    ),
    'gives a listed reason': !second || (kind !== undefined && second.reason === first.reason),
    'stalls only where a person must act': second?.type !== 'Stalled' || kind !== 'wait',
    'waits only where waiting can help': second?.type !== 'Reconciling' || kind !== 'stall',
    'is not settled while a removed grant is bound': Boolean(second) || !states.includes('Removing'),
    'is not Ready while a grant is missing': shape !== 'Ready=True' || !states.includes('Pending'),
  };
  return Object.entries(invariants).flatMap(([invariant, holds]) => (holds ? [] : [`not "${invariant}" (${shape})`]));
}
