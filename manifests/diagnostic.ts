import { describeOwner, ownerOf } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { formatPath, type Path } from '../apis/path.ts';
import type { FileProblem, Manifest } from './manifests.ts';

/** Only an error fails a check. A note points out something that is valid but may be surprising. */
export type Severity = 'error' | 'warning' | 'note';

/** What is wrong with an object, before it is given a place in a file. */
export interface Remark {
  readonly severity: Severity;
  /** One of the platform's rules, or one of `CHECKS`. */
  readonly rule: string;
  readonly path: Path;
  readonly message: string;
  readonly remedy?: string;
}

export interface Diagnostic extends Omit<Remark, 'path'> {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
  /** As `Environment payments/checkout`. */
  readonly object?: string;
  readonly path?: string;
}

/** What is checked beside the platform's rules. */
export const CHECKS = {
  input: 'A file can be read as Kubernetes objects.',
  schema: 'The API server would accept the object.',
  duplicate: 'An object is declared once.',
  placement: "A request has a valid namespace that is nobody else's.",
  composition: 'The composition renders the request.',
  gate: 'A request stays within its namespace and its declared kinds and roles.',
  link: 'A linked environment exists, and both sides allow the link.',
  policy: "A Policy's expressions fit the platform's schemas.",
  exception: 'A PolicyException can take effect.',
  lifetime: 'A request or a grant has not already ended.',
} as const;

export function describeObject(object: KubeObject): string {
  const { kind, metadata } = object;
  return metadata.namespace ? describeOwner(ownerOf(object)) : `${kind} ${metadata.name}`;
}

export function diagnose({ file, object, locate }: Manifest, remark: Remark): Diagnostic {
  const { severity, rule, path, message, remedy } = remark;
  const field = formatPath(path) || undefined;
  return { severity, rule, file, ...locate(path), object: describeObject(object), path: field, message, remedy };
}

export function fromFileProblem({ type, file, line, column, message }: FileProblem): Diagnostic {
  return { severity: type === 'template' ? 'warning' : 'error', rule: 'input', file, line, column, message };
}

export const isError = ({ severity }: Pick<Remark, 'severity'>): boolean => severity === 'error';

export function inFileOrder(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const byFile = (a: Diagnostic, b: Diagnostic): number => Number(a.file > b.file) - Number(a.file < b.file);
  return diagnostics.toSorted(
    (a, b) => byFile(a, b) || (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0),
  );
}
