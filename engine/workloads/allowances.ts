import { ALLOWANCES, type Owner } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { covers, POLICY_EXCEPTIONS, type PolicyException } from '../../apis/policy-exception.ts';
import { DEVICE, hardLimitsOf, QUOTA_WAIVERS } from '../../apis/quota.ts';
import type { OwnerRecord } from '../../apis/record.ts';
import { isA, SERVICE_ACCOUNTS, STORAGE_CLASSES } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
import { hasPassed } from '../../apis/time.ts';
import { compositionFor, type Platform } from '../platform.ts';
import type { Snapshot, Type } from '../snapshot.ts';
import { heldHosts } from './hosts.ts';

type Allowances = Partial<Record<keyof typeof ALLOWANCES, readonly string[]>>;

/** The exceptions in force that waive a workload rule, or a part of the quota, in this owner's namespace. */
export function waiversOf({ platform, exceptions, now }: Snapshot, owner: Owner): PolicyException[] {
  return exceptions(owner.team).filter(
    ({ spec }) =>
      isAboutWorkloads(platform, spec.rule) && covers(spec, owner) && !spec.subject && !hasPassed(spec.until, now),
  );
}

export function isAboutWorkloads({ rules }: Platform, name: string): boolean {
  return Object.hasOwn(QUOTA_WAIVERS, name) || rules.some((rule) => rule.workload && rule.name === name);
}

/** What the workloads of a namespace may use. A list is missing while its source cannot be read. */
export function allowancesOf(snapshot: Snapshot, record: OwnerRecord): Allowances {
  const known = (type: Type): boolean => !snapshot.unreadable(type);
  const team = snapshot.team(record.owner.team);
  const keys = Object.keys(hardLimitsOf(record));
  const classes = keys.flatMap((key) => /^(.+)\.storageclass\.storage\.k8s\.io\//.exec(key)?.[1] ?? []);
  const defaults = snapshot.indexed(STORAGE_CLASSES, 'default', '').map(({ name }) => name);
  return {
    hosts: known(TEAMS) ? heldHosts(team, snapshot) : undefined,
    storageClasses: known(STORAGE_CLASSES) ? [...classes, ...defaults] : undefined,
    devices: keys.filter((key) => DEVICE.test(key)).map((key) => key.replace(/^requests\./, '')),
    pullSecrets: sharedPullSecrets(snapshot, record),
    waived: known(POLICY_EXCEPTIONS) ? waiversOf(snapshot, record.owner).map(({ spec }) => spec.rule) : undefined,
  };
}

/**
 * The allowances as annotations on the namespace, where the admission policy reads them. They follow the Team and the
 * exceptions whether or not the request is accepted, so that a host or a waiver that is withdrawn always goes.
 */
export function allowanceMarks(snapshot: Snapshot, record: OwnerRecord, live?: KubeObject): Record<string, string> {
  const allowances = record.owner.kind === TEAMS.kind ? {} : allowancesOf(snapshot, record);
  return Object.fromEntries(
    Object.entries(allowances).flatMap(([name, list]) => {
      const key = ALLOWANCES[name as keyof Allowances];
      const stored = live?.metadata.annotations?.[key];
      const value = list ? [...new Set(list)].sort().join(',') : stored;
      // An apply cannot remove an annotation that someone else manages too, so one that exists is emptied instead.
      return value || stored !== undefined ? [[key, value ?? '']] : [];
    }),
  );
}

/** The pull Secrets of the namespace's default account, while the platform lets Berth write accounts. */
export function sharedPullSecrets({ platform }: Snapshot, { owner, pullSecrets }: OwnerRecord): readonly string[] {
  const writable =
    pullSecrets && compositionFor(platform, owner.kind)?.creates.some((type) => isA(SERVICE_ACCOUNTS, type));
  return writable ? pullSecrets : [];
}
