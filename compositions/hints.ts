import { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import type { KubeObject } from '../apis/object.ts';
import { type Path, parsePath } from '../apis/path.ts';
import { refuseUnknownOptions } from '../apis/platform-error.ts';

export interface ReadinessProps {
  /** Judges the live object, without a Secret's data. @default kstatus' rules */
  readonly check?: (live: KubeObject) => boolean;
  /** When false, the request is Ready without this object, and lists it in `status.notReady`. @default true */
  readonly blocking?: boolean;
}

export interface Hints {
  readonly yields: readonly Path[];
  readonly readiness: ReadinessProps;
}

const YIELD = 'berth.dev/yield';
const READINESS = 'berth.dev/readiness';

/** Berth sets this field, such as `spec.replicas`, until another manager takes it. */
export function yieldField(construct: Construct, path: string): void {
  ApiObject.of(construct).node.addMetadata(YIELD, parsePath(path));
}

/** Says when an object is ready, and whether the request waits for it. */
export function readiness(construct: Construct, props: ReadinessProps): void {
  refuseUnknownOptions('readiness()', props, ['check', 'blocking']);
  ApiObject.of(construct).node.addMetadata(READINESS, props);
}

export function hintsOf({ node: { metadata } }: ApiObject): Hints {
  return {
    yields: metadata.filter(({ type }) => type === YIELD).map(({ data }) => data),
    readiness: metadata.findLast(({ type }) => type === READINESS)?.data ?? {},
  };
}
