import type { Kind } from '../../apis/kind.ts';
import { GRACE_MS, REASONS } from '../../apis/reasons.ts';
import type { Schema } from '../../apis/schema.ts';
import { toYaml } from '../../output/yaml.ts';
import { NOTICE } from './parts.ts';

/** One kind's reference page: a minimal manifest, then every field. */
export function referencePage(kind: Kind): string {
  const { apiVersion, description, scope, plural, shortNames = [], spec, status } = kind;
  const metadata = { name: '<name>', ...(scope === 'Namespaced' && { namespace: '<team>' }) };
  const skeleton = toYaml([{ apiVersion, kind: kind.kind, metadata, spec: sample(spec, 'spec') }]);
  const names = [plural, ...shortNames].map(code).join(', ');
  return page(kind.kind, [
    prose(description),
    `\`\`\`yaml\n${skeleton}\`\`\``,
    `${scope === 'Namespaced' ? "Filed in the team's namespace" : 'Cluster-wide'}. Names for kubectl: ${names}.`,
    ...section('Spec', spec),
    ...(status ? [...section('Status', status), 'See [reasons](reasons.md) for why something is not Ready.'] : []),
  ]);
}

export function reasonsPage(): string {
  const conditions = {
    wait: '`Reconciling`',
    grace: `\`Reconciling\`, then \`Stalled\` after ${GRACE_MS / 1000} s`,
    stall: '`Stalled`',
  };
  const rows = Object.entries(REASONS).map(([reason, [effect, meaning]]) => [
    code(reason),
    conditions[effect],
    prose(meaning),
  ]);
  return page('Reasons', [
    'Why `Ready` is `False`. With `Reconciling`, wait. With `Stalled`, a person must act, and the message says how.',
    table(['Reason', 'Condition', 'Meaning'], rows),
  ]);
}

function page(title: string, blocks: readonly string[]): string {
  return `${[`<!-- ${NOTICE} -->`, `# ${title}`, ...blocks].join('\n\n')}\n`;
}

function section(title: string, schema: Schema): string[] {
  const rows = fieldRows(schema, '');
  const introduction = prose([schema.description, ...constraints(schema)].join(' ').trim());
  return [`## ${title}`, introduction, ...(rows.length > 0 ? [table(['Field', 'Type', 'Description'], rows)] : [])];
}

/** The fields that are required or have a default. */
function sample(schema: Schema, name: string): unknown {
  if (schema.default !== undefined) return schema.default;
  if (schema.items) return [sample(schema.items, name)];
  if (schema.type !== 'object') return `<${name}>`;
  const needed = [...(schema.required ?? []), schema['x-berth-one-of']?.[0]];
  const shown = Object.entries(schema.properties ?? {}).filter(
    ([key, field]) => needed.includes(key) || field.default !== undefined,
  );
  return Object.fromEntries(shown.map(([key, field]) => [key, sample(field, key)]));
}

function fieldRows(parent: Schema, path: string): string[][] {
  if (parent.items) return fieldRows(parent.items, `${path}[]`);
  if (parent.additionalProperties) return fieldRows(parent.additionalProperties, `${path}.*`);
  return Object.entries(parent.properties ?? {}).flatMap(([key, field]) => {
    const name = path ? `${path}.${key}` : key;
    const notes = [
      parent.required?.includes(key) ? '**Required.**' : '',
      prose(field.description ?? ''),
      ...constraints(field),
      field.renamedFrom ? `Its earlier name, ${code(field.renamedFrom)}, still works.` : '',
      field.default === undefined ? '' : `Default: ${code(field.default)}.`,
    ];
    return [[code(name), typeName(field), notes.filter(Boolean).join(' ')], ...fieldRows(field, name)];
  });
}

function typeName(schema: Schema): string {
  if (schema.items) return `list of ${typeName(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeName(schema.additionalProperties)}`;
  if (schema['x-kubernetes-int-or-string']) return 'integer or string';
  return schema.format === 'date-time' ? 'time' : (schema.type ?? 'any');
}

function constraints(schema: Schema): string[] {
  const { minimum, maximum } = schema;
  const among = (words: string, values?: readonly unknown[]) =>
    values ? `${words} ${values.map(code).join(', ')}.` : [];
  const bound = (words: string, limit?: number, unit = '') => (limit === undefined ? [] : `${words} ${limit}${unit}.`);
  return [
    bound('At most', schema.maxItems ?? schema.maxProperties, ' entries'),
    among('One of', schema.enum),
    among('Set exactly one of', schema['x-berth-one-of']),
    among('Set at most one of', schema['x-berth-at-most-one-of']),
    maximum === undefined
      ? bound('At least', minimum)
      : bound(minimum === undefined ? 'At most' : `From ${minimum} to`, maximum),
    schema.items ? constraints(schema.items).map(ofEach) : [],
  ].flat();
}

function ofEach(sentence: string): string {
  return `Each: ${sentence.charAt(0).toLowerCase()}${sentence.slice(1)}`;
}

function code(value: unknown): string {
  return `\`${typeof value === 'string' && value !== '' ? value : JSON.stringify(value)}\``;
}

/** A description is plain text, in which `<team>` is no HTML tag and `*` no emphasis. Code spans are left alone. */
function prose(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/(`[^`]*`)|[\\<*[\]]/g, (mark, span) => span ?? `\\${mark}`);
}

function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(line).join('\n');
}
