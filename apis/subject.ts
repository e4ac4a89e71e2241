import { PATTERNS } from './names.ts';
import type { KubeObject } from './object.ts';
import { isRecord } from './object.ts';
import type { Binding, RbacSubject } from './rbac.ts';
import { RBAC_GROUP } from './resources.ts';
import type { Schema } from './schema.ts';

/** Someone who can hold access, as users write it. Exactly one field is set. */
export interface Subject {
  user?: string;
  group?: string;
  /** `namespace/name` */
  serviceAccount?: string;
}

export type SubjectType = keyof Subject;

const TYPES: readonly SubjectType[] = ['user', 'group', 'serviceAccount'];
const ACCOUNT_USER = /^system:serviceaccount:([^:]+):([^:]+)$/;

export function subjectField(description: string, extra: Pick<Schema, 'properties' | 'required'> = {}): Schema {
  // No control characters, and no space at either end: such a name is a typo that would match nobody.
  const pattern = '^[^\\x00-\\x20\\x7f]([^\\x00-\\x1f\\x7f]*[^\\x00-\\x20\\x7f])?$';
  const name: Schema = { type: 'string', minLength: 1, maxLength: 317, pattern };
  return {
    type: 'object',
    description,
    'x-berth-one-of': TYPES,
    ...extra,
    properties: {
      user: { ...name, description: 'A user, as the cluster authenticates them.' },
      group: { ...name, description: 'A group, as the cluster authenticates it.' },
      serviceAccount: { ...name, description: 'A service account: namespace/name.', pattern: PATTERNS.namespacedName },
      ...extra.properties,
    },
  };
}

/** The schema of subjects in statuses and Revocations. It accepts any name, since anyone may be found in a binding. */
export const REPORTED_SUBJECT: Readonly<Record<SubjectType, Schema>> = {
  user: { type: 'string', description: 'A user, or a login of an outside system.' },
  group: { type: 'string', description: 'A group.' },
  serviceAccount: { type: 'string', description: 'A service account: namespace/name.' },
};

export function subjectParts(subject: Subject): [type: SubjectType, name: string] {
  const type = TYPES.find((candidate) => subject[candidate] !== undefined) ?? 'user';
  return [type, subject[type] ?? ''];
}

/** The subject that an entry names, without its other fields; undefined unless it names exactly one. */
export function readSubject(entry: unknown): Subject | undefined {
  if (!isRecord(entry)) return undefined;
  const [type, ...others] = TYPES.filter((candidate) => entry[candidate] !== undefined);
  const name = type && entry[type];
  return type && others.length === 0 && typeof name === 'string' && name !== '' ? { [type]: name } : undefined;
}

/** Turns the user name `system:serviceaccount:NAMESPACE:NAME` into the service account that it means. */
export function canonicalSubject(subject: Subject): Subject {
  const account = ACCOUNT_USER.exec(subject.user ?? '');
  return account ? { serviceAccount: `${account[1]}/${account[2]}` } : subject;
}

/** A key that is the same for every spelling of one subject. */
export function subjectKey(subject: Subject): string {
  return subjectParts(canonicalSubject(subject)).join(':');
}

export interface Identity {
  readonly user?: string;
  readonly groups: string[];
}

/** The user name and groups that the API server sees for a subject, including the groups that Kubernetes adds. */
export function identityOf(subject: Subject, told: readonly string[] = []): Identity {
  const { user, group, serviceAccount } = canonicalSubject(subject);
  const groups = [...(group === undefined ? told : [group]), 'system:authenticated'];
  if (serviceAccount === undefined) return { user, groups };
  return {
    user: `system:serviceaccount:${serviceAccount.replace('/', ':')}`,
    groups: [...groups, 'system:serviceaccounts', `system:serviceaccounts:${serviceAccount.split('/')[0]}`],
  };
}

export function describeSubject(subject: Subject): string {
  return subjectParts(subject).join(' ');
}

export function toRbacSubject(subject: Subject): RbacSubject {
  const [type, name] = subjectParts(subject);
  if (type !== 'serviceAccount') return { apiGroup: RBAC_GROUP, kind: type === 'user' ? 'User' : 'Group', name };
  const [namespace = '', account = ''] = name.split('/');
  return { kind: 'ServiceAccount', name: account, namespace };
}

export function subjectsOf({ subjects = [], metadata }: KubeObject & Pick<Binding, 'subjects'>): Subject[] {
  return subjects.map((subject) => fromRbacSubject(subject, metadata.namespace));
}

/** A service account with no namespace is the one in its binding's namespace. */
export function fromRbacSubject({ kind, name, namespace }: RbacSubject, bindingNamespace = ''): Subject {
  if (kind === 'ServiceAccount') return { serviceAccount: `${namespace || bindingNamespace}/${name}` };
  return kind === 'Group' ? { group: name } : { user: name };
}

/** Whether a subject fits a pattern of the same type, in which `*` stands for any run of characters. */
export function matchesSubject(pattern: Subject, subject: Subject): boolean {
  const [type, name] = subjectParts(subject);
  const [first, ...pieces] = pattern[type]?.split('*') ?? [];
  const last = pieces.pop();
  if (first === undefined || last === undefined) return first === name;
  let position = first.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && position <= name.length - last.length;
}

/** The namespace of a service account, or of the group of all that one namespace has. */
export function homeOf(subject: Subject): string | undefined {
  const { serviceAccount, group = '' } = canonicalSubject(subject);
  return serviceAccount?.split('/')[0] ?? /^system:serviceaccounts:(.+)/.exec(group)?.[1];
}
