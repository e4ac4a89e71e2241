import { valueAt } from '../apis/path.ts';
import type { Request } from '../apis/request.ts';
import { ACCESS_REVIEWS } from '../apis/resources.ts';
import { until } from './measure.ts';
import { NEVER, type Rig } from './rig.ts';

export const namespaceOf = ({ metadata }: Request): string => `${metadata.namespace}-${metadata.name}`;
export const firstUser = ({ spec }: Request): string => spec.access?.[0]?.user ?? '';

/** Resolves when the API server no longer lets the request's first user in. */
export function untilOut(rig: Rig, request: Request): Promise<void> {
  const resourceAttributes = { namespace: namespaceOf(request), verb: 'list', resource: 'pods' };
  const review = {
    apiVersion: ACCESS_REVIEWS.apiVersion,
    kind: ACCESS_REVIEWS.kind,
    spec: { user: firstUser(request), resourceAttributes },
  };
  return until(async () => {
    const answer = await rig.admin.create(ACCESS_REVIEWS, review, { manager: 'bench' }, NEVER);
    return valueAt(answer, ['status', 'allowed']) === false;
  });
}

/** Edits the first user out of a request, and resolves when that user is out. */
export async function removeFirstUser(rig: Rig, request: Request): Promise<void> {
  await rig.apply({ ...request, spec: { ...request.spec, access: request.spec.access?.slice(1) } });
  await untilOut(rig, request);
}
