import { Environment } from '@marcbachmann/cel-js';

/** For expressions about Kubernetes objects, whose types are not known here. */
export const cel = new Environment({ unlistedVariablesAreDyn: true });

/** Why an expression is no CEL, or undefined if it is. */
export function syntaxErrorIn(expression: string): string | undefined {
  return cel.check(expression).error?.message.split('\n')[0];
}
