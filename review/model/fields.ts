import { ANNOTATIONS, jsonAnnotation } from '../../apis/marks.ts';
import { isRecord, type KubeObject } from '../../apis/object.ts';
import { formatPath, type Path, valueAt } from '../../apis/path.ts';
import { isA, isSealed, NAMESPACES } from '../../apis/resources.ts';
import { isBerthManager } from '../../engine/objects/fields.ts';
import type { FieldSet, Hold } from '../report.ts';

/** Reads which manager owns which fields from `managedFields`, which names fields and contains no values. */
export function fieldSetsOf(object: KubeObject): FieldSet[] {
  const noted = jsonAnnotation(object, ANNOTATIONS.yields);
  const yields = Array.isArray(noted) ? noted.map(String) : [];
  const isYielded = (path: string): boolean =>
    yields.some((yielded) => path.startsWith(yielded) && /^($|[.[])/.test(path.slice(yielded.length)));
  const usual = isSealed(object) || isA(NAMESPACES, object) ? 'sealed' : 'applied';

  return (object.metadata.managedFields ?? []).flatMap((entry) => {
    if (entry.subresource === 'status') return [];
    const [ordinary, yielded]: [Hold, Hold] = isBerthManager(entry) ? [usual, 'yielded'] : ['other', 'taken'];
    const all = pathsIn(entry.fieldsV1, object, []).map(formatPath);
    const byHold = Map.groupBy(all, (path) => (isYielded(path) ? yielded : ordinary));
    return [...byHold].map(([hold, paths]) => ({ manager: entry.manager ?? 'an unnamed manager', hold, paths }));
  });
}

function* pathsIn(fields: unknown, value: unknown, path: Path): Generator<Path> {
  const children = Object.entries(isRecord(fields) ? fields : {}).filter(([key]) => key !== '.');
  if (children.length === 0 && path.length > 0) yield path;
  for (const [key, child] of children) {
    const step = key.startsWith('f:') ? key.slice(2) : positionOf(key, value);
    yield* pathsIn(child, valueAt(value, [step]), [...path, step]);
  }
}

/** A list's item is named by its key fields (`k:`), its value (`v:`) or its position (`i:`). */
function positionOf(key: string, list: unknown): number | '*' {
  const name: unknown = JSON.parse(key.slice(2));
  if (key.startsWith('i:')) return Number(name);
  const isIt = (item: unknown): boolean =>
    isRecord(name)
      ? Object.entries(name).every(([field, value]) => (valueAt(item, [field]) ?? value) === value)
      : item === name;
  const position = Array.isArray(list) ? list.findIndex(isIt) : -1;
  return position < 0 ? '*' : position;
}
