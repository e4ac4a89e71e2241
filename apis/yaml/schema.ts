import { defineScalarTag, FAILSAFE_SCHEMA, mergeTag, NOT_RESOLVED, type Schema, type TagDefinition } from 'js-yaml';

const TRUE = /^(?:[yY]|[yY]es|YES|[tT]rue|TRUE|[oO]n|ON)$/;
const FALSE = /^(?:[nN]|[nN]o|NO|[fF]alse|FALSE|[oO]ff|OFF)$/;
const NULL = /^(?:~|[nN]ull|NULL|)$/;
const PREFIXED = /^0(?:x[\da-f]+|o[0-7]+|b[01]+)$/i;
const OCTAL = /^0[0-7]+$/;
const DECIMAL = /^(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/** NaN for text that kubectl keeps as a string. */
function numberOf(text: string): number {
  if (!/^(?:[-+\d]|\.\d+(?:_\d+)*(?:$|[eE](?!_)))/.test(text)) return Number.NaN;
  const sign = text.startsWith('-') ? -1 : 1;
  const digits = text.replaceAll('_', '').replace(/^[-+]/, '');
  if (OCTAL.test(digits)) return sign * Number.parseInt(digits, 8);
  return PREFIXED.test(digits) || DECIMAL.test(digits) ? sign * Number(digits) : Number.NaN;
}

/** With `firstChars`, plain text that starts with one of them is tried too. Without, only text that has the tag. */
function scalar(name: string, resolve: (text: string) => unknown, firstChars?: readonly string[]): TagDefinition {
  const implicit = { implicit: firstChars !== undefined, implicitFirstChars: firstChars };
  return defineScalarTag(`tag:yaml.org,2002:${name}`, { ...implicit, resolve, identify: () => false });
}

function toNumber(text: string): number | typeof NOT_RESOLVED {
  const number = numberOf(text);
  return Number.isFinite(number) ? number : NOT_RESOLVED;
}

/**
 * kubectl's dialect: the booleans and numbers of YAML 1.1 (`no` is false, `0755` is 493) and its merge keys, but
 * neither its timestamps nor its base 60, which stay strings.
 */
export const KUBECTL_SCHEMA: Schema = FAILSAFE_SCHEMA.withTags(
  scalar('null', (text) => (NULL.test(text) ? null : NOT_RESOLVED), ['', ...'~nN']),
  scalar('bool', (text) => (TRUE.test(text) || FALSE.test(text) ? TRUE.test(text) : NOT_RESOLVED), [...'yYnNtTfFoO']),
  scalar('float', toNumber, [...'-+.0123456789']),
  scalar('int', toNumber),
  scalar('timestamp', String),
  scalar('binary', (text) => Buffer.from(text, 'base64').toString()),
  mergeTag,
);
