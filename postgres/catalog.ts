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
  /** -1 means unlimited. */
  readonly connectionLimit: number;
  /** It can log in, or is connected. */
  readonly open: boolean;
  /** The admin is a member of the role. A non-superuser needs that to give it a database or end its connections. */
  readonly joined: boolean;
}

export interface Database {
  /** The role of the same name owns it. */
  readonly owned: boolean;
  /** It accepts connections, and PUBLIC has no CONNECT right. */
  readonly restricted: boolean;
  readonly template: boolean;
}

/** The role and the database of one name. */
export interface CatalogState {
  readonly role?: Role;
  readonly database?: Database;
}

const CATALOG_STATE = `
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
        'restricted', datallowconn AND NOT has_database_privilege('public', oid, 'CONNECT'),
        'template', datistemplate)
      FROM pg_database WHERE datname = $1) AS database`;

interface Row {
  readonly role: (Omit<Role, 'marked' | 'version'> & { readonly comment: string | null }) | null;
  readonly database: Database | null;
}

/**
 * Finds other sessions that are changing a resource. Such a session uses the resource's name as its application_name,
 * and the server lists it until its last statement ends, even if the client is gone. Only roles that can manage roles
 * count. An advisory lock would not do: the tenant's role could take it and so delay its own revocation.
 */
const OTHER_WRITERS = `
  SELECT FROM pg_stat_activity JOIN pg_roles ON pg_roles.oid = usesysid
  WHERE application_name = $1 AND pid <> pg_backend_pid() AND (rolsuper OR rolcreaterole)`;

export async function inspect(client: Client, name: string): Promise<CatalogState | 'busy'> {
  // This runs as a separate statement, so that the next one sees everything that an earlier writer committed.
  if ((await client.query(OTHER_WRITERS, [name])).rowCount) return 'busy';
  const [row] = (await client.query<Row>(CATALOG_STATE, [name])).rows;
  const comment = row?.role?.comment ?? '';
  const mark = { marked: comment.startsWith(MARK), version: comment.slice(MARK.length).trim() || undefined };
  return { role: row?.role ? { ...row.role, ...mark } : undefined, database: row?.database ?? undefined };
}
