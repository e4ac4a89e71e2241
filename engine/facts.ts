import type { Lockout } from '../apis/lockout.ts';
import type { Owner } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import type { PolicyException } from '../apis/policy-exception.ts';
import type { Request } from '../apis/request.ts';
import type { Subject } from '../apis/subject.ts';
import type { Team } from '../apis/team.ts';
import type { Usage } from '../apis/usage.ts';

/** All that the engine may know beside the request: the controller's caches, a snapshot, or a folder of files. */
export interface Facts {
  readonly now: number;
  /**
   * How to read an absence. `cluster`: it does not exist. `files`: it is unknown, and rules that need it are skipped.
   * `partial`: an input could not be read, so nothing is judged and only what has surely ended is removed.
   */
  readonly source: 'cluster' | 'files' | 'partial';
  team(name: string): Team | undefined;
  request(owner: Owner): Request | undefined;
  namespace(name: string): KubeObject | undefined;
  exceptions(team: string): readonly PolicyException[];
  /** Those that name this subject, by `subjectKey`. */
  lockouts(subject: Subject): readonly Lockout[];
  /** What the team's namespaces reserve, leaving one out. */
  usage(team: string, exceptNamespace: string): Usage;
}
