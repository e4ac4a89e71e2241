import { CredentialsRefused, type OutsideCall } from 'berth';
import type { Client } from 'pg';
import { Pool } from './pool.ts';
import { adminUri } from './uri.ts';

/** A wrong password, no entry in pg_hba.conf, no such database, or too few rights. */
const REFUSALS = new Set(['28P01', '28000', '3D000', '42501']);

/** Berth's sessions on the server that its credentials name. */
export class Sessions {
  #pool?: Pool;

  /** Runs `work` alone on a connection, which `pg_stat_activity` lists under `name`, and which the signal cuts. */
  async run<T>(call: OutsideCall, name: string, work: (client: Client) => Promise<T>): Promise<T> {
    const uri = adminUri(call).href;
    if (this.#pool?.uri !== uri) {
      this.#pool?.close();
      this.#pool = new Pool(uri);
    }
    try {
      return await this.#pool.use(name, call.signal, work);
    } catch (error) {
      throw REFUSALS.has((error as { code?: string }).code ?? '') ? new CredentialsRefused() : error;
    }
  }
}
