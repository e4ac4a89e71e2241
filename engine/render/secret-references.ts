import { randomUUID } from 'node:crypto';
import { SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { isDnsSubdomain } from '../../apis/names.ts';
import { refuse } from '../../compositions/refusal.ts';
import type { SecretReferences } from '../../compositions/secrets.ts';

export type SecretReference =
  | { readonly type: 'stored'; readonly namespace: string; readonly name: string; readonly key: string }
  /** `home` is the key of the same Secret that holds the value whole. */
  | {
      readonly type: 'generated';
      readonly home: string;
      readonly length: number;
      readonly rotation: string;
      readonly kept?: true;
    };

/** The value of one key of a Secret: literal text and references, joined. */
export type SecretTemplate = readonly (string | SecretReference)[];

/** Hands out the stand-ins of one render, and finds them again in its objects. */
export class StandIns {
  // Random, so that no text in a request can pass for a stand-in. It never outlives the render.
  readonly #prefix = `secret-${randomUUID()}-`;
  readonly #references: SecretReference[] = [];
  readonly references: SecretReferences;

  constructor(team: string, platformSecrets: readonly string[]) {
    this.references = {
      generated: ({ length = 32, rotation = '', replaceable = true } = {}) => {
        if (!Number.isInteger(length) || length < 8 || length > 1024) throw new Error('length must be 8 to 1024.');
        return this.#add({
          type: 'generated',
          home: '',
          length,
          rotation: String(rotation),
          kept: replaceable ? undefined : true,
        });
      },
      fromRequest: (name, key) => {
        if (!isDnsSubdomain(name)) refuse('spec', "A Secret is named without a namespace, and stands in your team's.");
        return this.#add({ type: 'stored', namespace: team, name, key });
      },
      fromPlatform: (name, key) => {
        if (!platformSecrets.includes(name)) throw new Error(`Add ${name} to the composition's platformSecrets.`);
        return this.#add({ type: 'stored', namespace: SYSTEM_NAMESPACE, name, key });
      },
    };
  }

  occurIn(value: unknown): boolean {
    return this.#references.length > 0 && JSON.stringify(value).includes(this.#prefix);
  }

  /** The templates of those keys of a Secret's `stringData` that hold a stand-in. */
  templatesOf(stringData: Readonly<Record<string, unknown>>): Record<string, SecretTemplate> {
    const entries = Object.entries(stringData).filter(([, value]) => this.occurIn(value));
    const resolve = (index: string): SecretReference => {
      const reference = this.#references[Number(index)];
      if (reference?.type === 'stored') return reference;
      const home = entries.find(([, value]) => value === this.#standIn(index))?.[0];
      if (!reference || !home) throw new Error('One key of the Secret must hold the generated value whole.');
      return { ...reference, home };
    };
    const split = (value: unknown): SecretTemplate =>
      String(value)
        .split(new RegExp(`${this.#prefix}(\\d+)-end`))
        .map((piece, position) => (position % 2 === 0 ? piece : resolve(piece)));
    return Object.fromEntries(entries.map(([key, value]) => [key, split(value)]));
  }

  #add(reference: SecretReference): string {
    return this.#standIn(this.#references.push(reference) - 1);
  }

  #standIn(index: number | string): string {
    return `${this.#prefix}${index}-end`;
  }
}

/** What rules, plans and `berth render` see in place of the value. */
export function describeTemplate(template: SecretTemplate): string {
  return template
    .map((part) => {
      if (typeof part === 'string') return part;
      return part.type === 'generated' ? '<generated>' : `<key ${part.key} of Secret ${part.namespace}/${part.name}>`;
    })
    .join('');
}
