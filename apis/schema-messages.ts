import type { ErrorObject } from 'ajv';
import { PATTERNS } from './names.ts';
import { quantityField } from './quantity.ts';
import { atMostOneMessage } from './schema.ts';
import { subjectField } from './subject.ts';
import { durationField, timeField } from './time.ts';

/** Kubernetes' name syntaxes, in words. */
export const FORMS = {
  dnsLabel: 'lower-case letters, digits and dashes, with no dash at either end',
  labelValue: 'letters, digits, dashes, underscores and dots, with a letter or digit at each end',
} as const;

const TIME = 'a real time with its zone, such as 2030-01-31T17:00:00Z';

const PATTERN_WORDS: ReadonlyMap<unknown, string> = new Map([
  [PATTERNS.dnsLabel, FORMS.dnsLabel],
  [PATTERNS.labelValue, FORMS.labelValue],
  [PATTERNS.namespacedName, 'namespace/name, in lower case'],
  [PATTERNS.request, 'team/name or a name alone, in lower case'],
  [PATTERNS.cidr, 'a block of addresses, such as 203.0.113.0/24'],
  [timeField('').pattern, TIME],
  [durationField('').pattern, 'a whole number of d, h, m or s, such as 72h, 7d or 1h30m'],
  [quantityField('').pattern, 'a quantity, such as "40", 500m or 80Gi'],
  [subjectField('').properties?.user?.pattern, 'a name with no control character, and no space at either end'],
]);

const TYPE_WORDS: Readonly<Record<string, string>> = {
  object: 'a map',
  array: 'a list',
  string: 'a string',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
};

/** Explains a failed schema keyword to the requester. It never quotes the value. */
export function requirementOf(error: ErrorObject): string {
  const { keyword, schema, message = 'is not valid' } = error;
  const listed = [schema].flat().map(String);
  switch (keyword) {
    case 'type':
      return typeRequirement(error, listed);
    case 'pattern':
      return patternRequirement(error);
    case 'format':
      return `must be ${TIME}`;
    case 'atMostOne':
      return `must ${atMostOneMessage(listed)}`;
    case 'distinctBy':
      return listed.length > 0
        ? `must not have two items with the same ${listed.join(' and ')}`
        : 'must not repeat an item';
    case 'maxItems':
    case 'maxProperties':
      return `is over the limit of ${schema} entries`;
    case 'maxLength':
      return `is over the limit of ${schema} characters`;
    case 'minItems':
    case 'minLength':
      return schema === 1 ? 'must not be empty' : message;
    case 'minimum':
      return `must be at least ${schema}`;
    case 'maximum':
      return `must be at most ${schema}`;
    default:
      return message;
  }
}

function patternRequirement({ schema, parentSchema }: Pick<ErrorObject, 'schema' | 'parentSchema'>): string {
  const words = PATTERN_WORDS.get(schema);
  if (words) return `must be ${words}`;
  const description = parentSchema?.description?.replace(/\.$/, '');
  return `must match ${schema}${description ? `. ${description}` : ''}`;
}

function typeRequirement({ data, parentSchema }: ErrorObject, types: readonly string[]): string {
  const requirement = `must be ${types.map((type) => TYPE_WORDS[type]).join(' or ')}`;
  if (data === null) return `${requirement}, and is empty`;
  if (typeof data === 'string' && types.some((type) => type === 'integer' || type === 'number')) {
    return Number.isFinite(Number(data)) ? `${requirement}, without quotes` : requirement;
  }
  if (typeof data === 'object' || typeof data === 'string' || !types.includes('string')) return requirement;
  if (parentSchema?.enum) return `must be one of ${parentSchema.enum.join(', ')}`;
  const quotingMends = !parentSchema?.pattern || new RegExp(parentSchema.pattern, 'u').test(String(data));
  if (!quotingMends) return patternRequirement({ schema: parentSchema?.pattern, parentSchema });
  return `${requirement}, and YAML reads it as a ${typeof data}. Put it in quotes`;
}
