import { manifest } from './offline.ts';
import { binding, Sample } from './sample-cluster.ts';

/** Names that would run, or pass for something else, if a format took them for more than text. */
export const HOSTILE_NAMES = [
  '=HYPERLINK("x")',
  '@SUM(1+1)',
  'a;=1+1',
  '<img src=x onerror=console.log(1)>',
  '</script><script>console.log(2)</script><!--',
  '"quoted", {x: [y]} #z',
  '__proto__',
];

/** Berth's own schema refuses these, but anyone's binding can hold them. Each with how it is to be shown. */
const CONTROL_NAMES = {
  '\u001b[2Jwiped': '\\u001b[2Jwiped',
  'line\nbreak': 'line\\nbreak',
  'admin\u202egnp.exe': 'admin\\u202egnp.exe',
  '\u009b31mred': '\\u009b31mred',
};

export const AS_SHOWN = [...HOSTILE_NAMES, ...Object.values(CONTROL_NAMES)];

/** Every such name in a binding, a Revocation and a Lockout. */
export function hostileSample() {
  const subjects = [...HOSTILE_NAMES, ...Object.keys(CONTROL_NAMES)].map((user) => ({ user }));
  const sample = new Sample().team('shop', []).add(binding('shop/odd', 'berth:viewer', subjects));
  for (const subject of subjects) {
    sample.revocation('shop/dev', subject, 1, { by: subject.user });
    sample.add(manifest('Lockout', 'odd', { subject, reason: subject.user }));
  }
  return sample;
}
