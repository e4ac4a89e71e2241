import { isRecord } from '../../../apis/object.ts';

/** Fields that hold a Secret's name, and fields that hold `{ name }` or a list of those. */
const NAME_FIELDS = ['secretName'];
const REFERENCE_FIELDS = ['secretRef', 'secretKeyRef', 'nodePublishSecretRef', 'secret', 'secrets', 'imagePullSecrets'];
/** Maps whose keys are the user's own, so that one named `secretName` could hold anything. */
const FREE_FORM = ['metadata', 'status', 'selector', 'nodeSelector', 'labelSelector', 'volumeAttributes', 'options'];

/** The Secrets that a workload, a service account or an Ingress refers to. */
export function* secretsNamedBy(value: unknown, field = ''): Generator<string> {
  if (typeof value === 'string' && NAME_FIELDS.includes(field)) yield value;
  if (Array.isArray(value)) for (const item of value) yield* secretsNamedBy(item, field);
  if (!isRecord(value) || FREE_FORM.includes(field)) return;
  if (REFERENCE_FIELDS.includes(field) && typeof value.name === 'string') yield value.name;
  for (const [key, child] of Object.entries(value)) yield* secretsNamedBy(child, key);
}
