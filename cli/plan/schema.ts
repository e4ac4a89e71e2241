import { isRecord } from '../../apis/object.ts';
import { formatPath, type Path, valueAt } from '../../apis/path.ts';
import type { Request } from '../../apis/request.ts';
import { leafPaths } from '../../engine/fields.ts';
import { compositionFor } from '../../engine/platform.ts';
import type { Fleet } from '../fleet/fleet.ts';
import type { Changes } from './changes.ts';

/**
 * Under a new schema, the API server serves a stored request without the fields that the schema no longer has, and with
 * the defaults of new ones. So a renamed field loses its value in silence. This does the same, and says so.
 */
export function serveUnderSchema(fleet: Fleet, request: Request, into: Changes): void {
  const { platform } = fleet;
  const api = compositionFor(platform, request.kind)?.api;
  const served = structuredClone(request);
  const dropped: Path[] = (api ? platform.validator.validate(api, served) : [])
    .filter(({ type }) => type === 'unknown')
    .map(({ path }) => path);
  if (dropped.length === 0) return;
  for (const path of dropped) {
    const parent = valueAt(served, path.slice(0, -1));
    if (isRecord(parent)) delete parent[String(path.at(-1))];
  }
  const defaulted = leafPaths(served).filter((path) => valueAt(request, path) === undefined);
  const fields = [...dropped, ...defaulted].map((path) => ({
    path: formatPath(path),
    before: valueAt(request, path),
    after: valueAt(served, path),
  }));
  into.objects.push({ change: 'update', kind: request.kind, name: request.metadata.name, fields });
  into.deletions.push(...dropped.map((path) => ({ kind: 'field', name: formatPath(path) })));
  fleet.put(served);
}
