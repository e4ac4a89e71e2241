import { GROUP } from '../apis/kind.ts';
import { groupOf, isRecord, type KubeObject } from '../apis/object.ts';
import type { Path } from '../apis/path.ts';
import { type Document, type Position, parseDocuments } from '../apis/yaml/documents.ts';

/** One object from a user's file. Only its apiVersion, kind and name are known to be sound. */
export interface Manifest {
  readonly file: string;
  readonly object: KubeObject;
  /** Where a field was written, or its nearest parent. The first call parses the document again. */
  locate(path: Path): Position;
}

export interface FileProblem extends Partial<Position> {
  /** `unreadable`: the file could not be read. `invalid`: its contents are wrong. `template`: it was skipped. */
  readonly type: 'unreadable' | 'invalid' | 'template';
  readonly file: string;
  readonly message: string;
}

export interface Contents {
  readonly manifests: Manifest[];
  readonly problems: FileProblem[];
}

type Parsed = Extract<Document, { type: 'parsed' }>;

const TEMPLATE_ACTION = /^[^#\n]*\{\{/m;

/** Matches the API groups of a platform's kinds. */
export function groupsOf(kinds: readonly Pick<KubeObject, 'apiVersion'>[] = []): RegExp {
  const groups = new Set([GROUP, ...kinds.map(({ apiVersion }) => groupOf(apiVersion))]);
  return new RegExp(`\\b(?:${[...groups].map((group) => RegExp.escape(group)).join('|')})\\b`, 'i');
}

/** For text that cannot be parsed: whether its author meant it for a cluster. */
export function resemblesManifest(text: string, ours: RegExp): boolean {
  return (
    new RegExp(`apiVersion\\W*:\\W*${ours.source}`, 'i').test(text) ||
    (/\bapiVersion\W*:/.test(text) && /\bkind\W*:/.test(text))
  );
}

/** Parses the objects in a text. A file that was `found` in a folder is skipped if it holds no manifest. */
export function parseManifests(
  text: string,
  file: string,
  origin: 'named' | 'found' = 'named',
  ours: RegExp = groupsOf(),
): Contents {
  const contents: Contents = { manifests: [], problems: [] };
  if (origin === 'found' && !/apiVersion|\bkind\b/i.test(text) && !ours.test(text)) return contents;
  const documents = parseDocuments(text);
  if (origin === 'found' && !documents.some((document) => isMeantForCluster(document, ours))) return contents;

  for (const document of documents) {
    if (document.type === 'parsed') collect(document, [], document.value, { file, ours }, contents);
    else if (origin === 'named' || !TEMPLATE_ACTION.test(document.text)) {
      contents.problems.push({ type: 'invalid', file, ...document.position, message: document.message });
    } else if (ours.test(document.text)) {
      const message = 'Skipped as a template. Render it, and pass the result.';
      contents.problems.push({ type: 'template', file, ...document.position, message });
    }
  }
  return contents;
}

function isMeantForCluster(document: Document, ours: RegExp): boolean {
  if (document.type === 'broken') return resemblesManifest(document.text, ours);
  return [document.value].flat().some((value) => {
    if (!isRecord(value)) return false;
    const keys = Object.keys(value).map((key) => key.trim().toLowerCase());
    const typed = keys.includes('apiversion') || keys.includes('kind');
    return ours.test(String(value.apiVersion)) || (typed && (keys.includes('metadata') || keys.includes('items')));
  });
}

function collect(
  document: Parsed,
  at: Path,
  value: unknown,
  source: { file: string; ours: RegExp },
  into: Contents,
): void {
  const { file, ours } = source;
  const locate = (path: Path): Position => document.locate([...at, ...path]);
  const refuse = (path: Path, message: string): void => {
    into.problems.push({ type: 'invalid', file, ...locate(path), message });
  };
  if (!isRecord(value)) {
    const hint = Array.isArray(value) ? ' Separate objects with "---", or wrap them in a List.' : '';
    refuse([], `This is not a Kubernetes object, which is a map with an apiVersion and a kind.${hint}`);
  } else if (typeof value.kind === 'string' && value.kind.endsWith('List') && 'items' in value) {
    for (const [index, item] of itemsOf(value).entries())
      collect(document, [...at, 'items', index], item, source, into);
  } else if (isObject(value)) {
    into.manifests.push({ file, object: value, locate });
  } else {
    const fault = faultOf(value, ours);
    if (fault) refuse(...fault);
  }
}

/** The items of a typed list, such as an EnvironmentList, may leave out what the list already says. */
function itemsOf({ apiVersion, kind, items }: Record<string, unknown>): unknown[] {
  const implied = kind === 'List' ? {} : { apiVersion, kind: String(kind).replace(/List$/, '') };
  return [items ?? []].flat().map((item) => (isRecord(item) ? { ...implied, ...item } : item));
}

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

function isObject(value: Record<string, unknown>): value is KubeObject {
  return isText(value.apiVersion) && isText(value.kind) && isRecord(value.metadata) && isText(value.metadata.name);
}

function faultOf(value: Record<string, unknown>, ours: RegExp): [Path, string] | undefined {
  const missing = ['apiVersion', 'kind'].find((field) => !isText(value[field]));
  if (missing) {
    const near = Object.keys(value).find(
      (key) => key !== missing && key.trim().toLowerCase() === missing.toLowerCase(),
    );
    return [[near ?? missing], `This object has no ${missing}.${near ? ` Write "${missing}" for "${near}".` : ''}`];
  }
  // Other tools' files, such as a Kustomization, have a kind and need no name.
  if (!ours.test(String(value.apiVersion))) return undefined;
  const name = isRecord(value.metadata) ? value.metadata.name : undefined;
  const unquoted = typeof name === 'number' || typeof name === 'boolean';
  const fault = unquoted ? `is read as the ${typeof name} ${name}. Put it in quotes` : 'is required';
  return [['metadata', 'name'], `metadata.name ${fault}.`];
}
