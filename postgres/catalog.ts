import type { Client } from 'pg';

/**
 * Berth's mark is the comment on the role, which the role cannot change, and which is made in one transaction with
 * it. CREATE DATABASE takes no part in transactions, so a database is known by its owner.
 */
const MARK = 'Managed by Berth.';

export function markOf(version = ''): string {
  return `${MARK} ${version}`.trimEnd();
}

export interface Role {
  readonly marked: boolean;
  readonly version: string | undefined;
  readonly canLogIn: boolean;
  /** -1 if it has none. */
  readonly connectionLimit: number;
  /** It can log in, or is connected. */
  readonly open: boolean;
  /** The admin has its rights, as one that is no superuser must to give it a database or end its connections. */
  readonly joined: boolean;
}

export interface Database {
  /** By the role of its name. */
  readonly owned: boolean;
  /** It takes connections, and not from everyone. */
  readonly fenced: boolean;
  readonly template: boolean;
}

/** The role and the database of one name. */
export interface Holdings {
  readonly role?: Role;
  readonly database?: Database;
}

const HOLDINGS = `
  SELECT
    (SELECT json_build_object(
        'comment', shobj_description(oid, 'pg_authid'),
        'canLogIn', rolcanlogin,
        'connectionLimit', rolconnlimit,
        'open', rolcanlogin OR EXISTS (SELECT FROM pg_stat_activity WHERE usesysid = pg_roles.oid),
        'joined', pg_has_role(oid, 'USAGE'))
      FROM pg_roles WHERE rolname = $1) AS role,
    (SELECT json_build_object(
        'owned', pg_get_userbyid(datdba) = datname,
        'fenced', datallowconn AND NOT has_database_privilege('public', oid, 'CONNECT'),
        'template', datistemplate)
      FROM pg_database WHERE datname = $1) AS database`;

interface Row {
  readonly role: (Omit<Role, 'marked' | 'version'> & { readonly comment: string | null }) | null;
  readonly database: Database | null;
}

/**
 * A session that changes a resource bears its name, and the server lists it until its last statement has ended, even
 * if its client is long gone. An advisory lock would show that too, but the request's own role could take one and so
 * put off its revocation. Here only those count who can manage roles.
 */
const OTHER_WRITERS = `
  SELECT FROM pg_stat_activity JOIN pg_roles ON pg_roles.oid = usesysid
  WHERE application_name = $1 AND pid <> pg_backend_pid() AND (rolsuper OR rolcreaterole)`;

export async function inspect(client: Client, name: string): Promise<Holdings | 'busy'> {
  // Asked first and alone, so that the next statement sees all that an earlier writer has done.
  if ((await client.query(OTHER_WRITERS, [name])).rowCount) return 'busy';
  const [row] = (await client.query<Row>(HOLDINGS, [name])).rows;
  const comment = row?.role?.comment ?? '';
  const mark = { marked: comment.startsWith(MARK), version: comment.slice(MARK.length).trim() || undefined };
  return { role: row?.role ? { ...row.role, ...mark } : undefined, database: row?.database ?? undefined };
}
