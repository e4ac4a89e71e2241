import { expect } from 'vitest';
import { API_VERSION } from '../../apis/kind.ts';
import { pluralOf } from '../../apis/resources.ts';
import type { TestCluster } from './cluster.ts';
import { eventually } from './wait.ts';

const KNOWN_KINDS = {
  v1: 'Namespace ResourceQuota LimitRange Secret ConfigMap Service ServiceAccount Event PersistentVolumeClaim Pod',
  'apps/v1': 'Deployment ReplicaSet StatefulSet',
  'batch/v1': 'Job',
  'coordination.k8s.io/v1': 'Lease',
  'networking.k8s.io/v1': 'NetworkPolicy Ingress IngressClass',
  'rbac.authorization.k8s.io/v1': 'Role RoleBinding ClusterRole ClusterRoleBinding',
  'apiextensions.k8s.io/v1': 'CustomResourceDefinition',
};

export const ANYONE = [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }];

/**
 * Raw calls as a cluster administrator, so that tests see exactly what the server stored. An object is addressed by
 * its kind and `name` or `namespace/name`.
 */
export function adminOf(cluster: TestCluster) {
  const kinds = new Map<string, { apiVersion: string; plural: string }>();
  const learn = ({ apiVersion, kind, plural = pluralOf(kind) }) => kinds.set(kind, { apiVersion, plural });
  for (const [apiVersion, names] of Object.entries(KNOWN_KINDS))
    for (const kind of names.split(' ')) learn({ apiVersion, kind });
  let teams = 0;

  function collection(kind: string, namespace?: string) {
    const { apiVersion, plural } = kinds.get(kind) ?? expect.fail(`Unknown kind ${kind}`);
    return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
  }
  function pathOf(kind: string, id: string) {
    const [name, namespace] = id.split('/').reverse();
    return `${collection(kind, namespace)}/${name}`;
  }
  async function send(...call: Parameters<TestCluster['request']>) {
    const { status, body } = await cluster.request(...call);
    if (status >= 300) throw new Error(`${call[0]} ${call[1]}: ${status} ${body.message ?? body}`);
    return body;
  }

  /** Undefined if it does not exist. */
  async function get(kind: string, id: string) {
    const { status, body } = await cluster.request('GET', pathOf(kind, id));
    if (status >= 300 && status !== 404) throw new Error(`GET ${kind} ${id}: ${status}`);
    return status === 404 ? undefined : body;
  }
  const list = async (kind: string, namespace?: string) => (await send('GET', collection(kind, namespace))).items;

  function apply(object, manager = 'test', force = false) {
    if (!kinds.has(object.kind)) learn(object);
    const { namespace, name } = object.metadata;
    const path = `${collection(object.kind, namespace)}/${name}?fieldManager=${manager}&force=${force}`;
    return send('PATCH', path, object, { headers: { 'content-type': 'application/apply-patch+yaml' } });
  }

  /** Applies one of Berth's kinds. Applying again replaces the whole spec, as a changed file does. */
  function file(kind: string, id: string, spec = {}, metadata = {}) {
    const [name, namespace] = id.split('/').reverse();
    return apply(
      {
        apiVersion: kinds.get(kind)?.apiVersion ?? API_VERSION,
        kind,
        metadata: { name, namespace, ...metadata },
        spec,
      },
      'test',
      true,
    );
  }

  /** Waits for Berth's first condition to give this reason for the current generation, and returns the object. */
  const reason = (kind: string, id: string, expected: string, message: string | RegExp = '') =>
    eventually(async () => {
      const object = await get(kind, id);
      const [first] = object?.status?.conditions ?? [];
      const seen = { reason: first?.reason, message: first?.message, generation: object?.status?.observedGeneration };
      const wanted = typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message);
      expect(seen, `${kind} ${id}`).toEqual({
        reason: expected,
        message: wanted,
        generation: object?.metadata.generation,
      });
      return object;
    });
  const ready = (kind: string, id: string) => reason(kind, id, 'Reconciled');

  /** Asks the API server. `action` is a verb and a resource, as `create deployments.apps` or `create pods/exec`. */
  async function can(
    who: { user?: string; group?: string; groups?: string[]; serviceAccount?: string },
    namespace: string | undefined,
    action = 'list pods',
  ) {
    const [verb, target = ''] = action.split(' ');
    const [type = '', subresource] = target.split('/');
    const [resource, ...group] = type.split('.');
    const user = who.serviceAccount ? `system:serviceaccount:${who.serviceAccount.replace('/', ':')}` : who.user;
    const resourceAttributes = { namespace, verb, resource, subresource, group: group.join('.') };
    const spec = { user, groups: who.group ? [who.group] : who.groups, resourceAttributes };
    return (await send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed;
  }

  return {
    learn,
    pathOf,
    get,
    list,
    apply,
    file,
    reason,
    ready,
    can,
    /** Waits until the API server says yes, or no: its authorizer lags a moment behind its store. */
    allowed: (...question: Parameters<typeof can>) => eventually(() => can(...question)),
    denied: (...question: Parameters<typeof can>) => eventually(async () => !(await can(...question))),
    /** A merge patch, or with a list a JSON Patch. `id` may end in `?subresource`. */
    patch(kind: string, id: string, patch, manager = 'someone') {
      const [object = '', subresource] = id.split('?');
      const headers = Array.isArray(patch) ? { 'content-type': 'application/json-patch+json' } : {};
      return send(
        'PATCH',
        `${pathOf(kind, object)}${subresource ? `/${subresource}` : ''}?fieldManager=${manager}`,
        patch,
        { headers },
      );
    },
    remove: (kind: string, id: string, options?: object) => send('DELETE', pathOf(kind, id), options),
    gone: (kind: string, id: string) =>
      eventually(async () => expect(await get(kind, id), `${kind} ${id}`).toBeUndefined()),
    /** Files a Team of a new name, which by default lists anyone, and returns the name once it is Ready. */
    async team(spec = {}) {
      const name = `team${++teams}`;
      await file('Team', name, { members: ANYONE, ...spec });
      await ready('Team', name);
      return name;
    },
    /** The specs of a namespace's Revocations, oldest first. */
    revocations: async (namespace: string) =>
      (await list('Revocation'))
        .filter(({ spec }) => spec.namespace === namespace)
        .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
        .map(({ spec }) => spec),
  };
}
