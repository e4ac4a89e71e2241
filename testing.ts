/** For a platform's own tests: render and judge a request with no cluster. */

import { API_VERSION } from './apis/kind.ts';
import type { KubeObject, Metadata } from './apis/object.ts';
import { formatPath } from './apis/path.ts';
import type { Problem } from './apis/reasons.ts';
import { renameFields } from './apis/renames.ts';
import type { Request } from './apis/request.ts';
import { parseTime } from './apis/time.ts';
import { judgeValid, renderedObjects } from './check/judgement.ts';
import { deniedGrants } from './engine/evaluate.ts';
import { Fleet, hostsFirst } from './engine/fleet.ts';
import type { Platform } from './engine/platform.ts';
import { onCluster } from './engine/platform.ts';
import { childKey } from './engine/render/child.ts';
import type { Finding } from './engine/rules/findings.ts';
import { describeObject } from './manifests/diagnostic.ts';
import { messageOf } from './output/errors.ts';
import { loadPlatform as load } from './platform/load.ts';

/** An object as a test writes it. For a kind of the platform, its apiVersion may be left out. */
export interface Written {
  readonly apiVersion?: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly spec?: unknown;
  readonly [field: string]: unknown;
}

export interface PreviewOptions {
  /** What is already there: Teams, Policies, exceptions, Lockouts and other requests. A rule whose input is missing is skipped. */
  readonly given?: readonly Written[];
  /** The live objects that the composition observes. Without a namespace, one stands for its name in any. */
  readonly observed?: readonly Written[];
  /** Which of the platform's `clusters` to render for. */
  readonly cluster?: string;
  /** Such as 2030-01-31T17:00:00Z. @default the present */
  readonly now?: string;
}

export interface Preview {
  /** Why the request would not be Ready, as its condition would say. */
  readonly problem?: Problem;
  /** What `berth render` prints. Empty if the request is refused. */
  readonly objects: readonly KubeObject[];
  readonly outputs: Readonly<Record<string, string>>;
  readonly findings: readonly Finding[];
  /** The rules that were not heard, for want of something in `given`. */
  readonly skipped: readonly string[];
}

type Traceable = Platform & { placesOf?(error: unknown): string[] };

/** Loads `file`, else ./berth.config.ts, as the commands do, so that a test runner need not understand TypeScript. */
export async function loadPlatform(file?: string): Promise<Platform> {
  const { platform, placesOf } = await load(file);
  const traceable: Traceable = { ...platform, placesOf };
  return traceable;
}

/** Renders and judges a request as the controller would. If a composition or a rule throws, so does this. */
export function preview(platform: Platform, request: Written, options: PreviewOptions = {}): Preview {
  const now = options.now === undefined ? Date.now() : parseTime(options.now);
  if (now === undefined) throw new Error('now must be a time such as 2030-01-31T17:00:00Z.');
  if (!platform.cluster && !options.cluster)
    throw new Error('This platform has several clusters. Pass { cluster } with one of their names.');
  const fleet = new Fleet(onCluster(platform, options.cluster), 'files', now);
  const given = (options.given ?? []).map((written) => validated(platform, completed(platform, written)));
  for (const object of given) fleet.put(object);
  for (const object of hostsFirst(given, (each) => each)) if (fleet.isRequest(object)) judgeValid(fleet, object);

  for (const object of options.observed?.map(withApiVersion) ?? []) fleet.assume(childKey(object), object);
  const subject = asRequest(fleet, completed(platform, request));
  fleet.put(subject);
  const { evaluation, changes } = judgeValid(fleet, subject);
  const { verdict, findings, skipped } = evaluation;
  if (verdict.type === 'refused' && verdict.cause !== undefined) throw traced(platform, verdict.cause);
  return {
    problem: verdict.type === 'refused' ? verdict.problem : deniedGrants(evaluation),
    objects: renderedObjects(changes),
    outputs: verdict.type === 'accepted' ? verdict.outputs : {},
    findings,
    skipped: [...new Set(skipped.map(({ rule }) => rule))],
  };
}

function withApiVersion({ apiVersion, ...object }: Written): KubeObject {
  if (apiVersion && object.metadata?.name) return { apiVersion, ...object };
  throw new Error(`The observed ${object.kind} needs an apiVersion and a metadata.name.`);
}

function completed({ kinds }: Platform, written: Written): KubeObject {
  return {
    apiVersion: kinds.find(({ kind }) => kind === written.kind)?.apiVersion ?? API_VERSION,
    ...structuredClone(written),
  };
}

function validated({ kinds, validator }: Platform, object: KubeObject): KubeObject {
  const kind = kinds.find((known) => known.kind === object.kind);
  if (kind) renameFields(kind.spec, object.spec);
  const [fault] = kind ? validator.validate(kind, object) : [];
  if (fault) throw new Error(`In the given ${describeObject(object)}, ${formatPath(fault.path)} ${fault.message}.`);
  return object;
}

function asRequest(fleet: Fleet, object: KubeObject): Request {
  const kinds = fleet.platform.compositions.map(({ api }) => api.kind).join(', ');
  if (!object.metadata?.namespace) throw new Error('The request needs metadata.namespace, which is its team.');
  if (fleet.isRequest(object)) return object;
  throw new Error(`${object.kind} is no request kind of this platform, which has ${kinds}.`);
}

function traced({ placesOf }: Traceable, cause: unknown): unknown {
  const [place] = placesOf?.(cause) ?? [];
  return place ? new Error(`${place}: ${messageOf(cause)}`, { cause }) : cause;
}
