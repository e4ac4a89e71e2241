import { Construct } from 'constructs';
import { GROUP } from '../apis/kind.ts';
import { ANNOTATIONS, LABELS, MARK_PREFIX, RBAC_PREFIX, SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../apis/marks.ts';
import { groupOf, type Resource } from '../apis/object.ts';
import {
  isSealed,
  NAMESPACES,
  NETWORK_POLICIES,
  RBAC_GROUP,
  ROLE_BINDINGS,
  SEALED,
  SECRETS,
  TOKEN_TYPE,
} from '../apis/resources.ts';
import { REVOCATIONS } from '../apis/revocation.ts';
import { childResources, type Platform } from '../engine/platform.ts';
import { addPolicy, REQUEST_NAMESPACES } from './admission.ts';

// `guards` is a made-up resource, so only callers who may delete everything are exempt: cluster administrators, the
// namespace controller and the garbage collector. Berth is matched by name, which saves an authorizer call per write.
const NOT_EXEMPT = [
  `request.userInfo.username != 'system:serviceaccount:${SYSTEM_NAMESPACE}:${SERVICE_ACCOUNT}'`,
  `!authorizer.group('${GROUP}').resource('guards').check('delete').allowed()`,
].join(' && ');

/** Stops anyone short of a cluster administrator from undoing Berth's work. Repair does not depend on it. */
export class Guard extends Construct {
  constructor(scope: Construct, id: string, platform: Platform) {
    super(scope, id);
    for (const policy of guardPolicies(platform)) this.#add(policy);
  }

  #add({ name, resources, subresources = [], operations, inRequestNamespaces, only, checks }: GuardPolicy): void {
    const resourceRules = resources.map(({ apiVersion, plural }) => ({
      apiGroups: [groupOf(apiVersion)],
      apiVersions: ['*'],
      resources: [plural, ...subresources.map((subresource) => `${plural}/${subresource}`)],
      operations,
    }));
    const namespaceSelector = inRequestNamespaces ? REQUEST_NAMESPACES : undefined;
    const variables = Object.entries(GUARD_VARIABLES)
      .filter(([variable]) => checks.some(({ expression }) => expression.includes(`variables.${variable}`)))
      .map(([variable, expression]) => ({ name: variable, expression }));
    addPolicy(this, name, 'Deny', {
      matchConstraints: { resourceRules, namespaceSelector },
      matchConditions: [{ name: 'not-exempt', expression: only ? `${only} && ${NOT_EXEMPT}` : NOT_EXEMPT }],
      variables: variables.length > 0 ? variables : undefined,
      validations: checks.map((check) => ({ ...check, reason: 'Forbidden' })),
    });
  }
}

/** One ValidatingAdmissionPolicy. Each check is a CEL expression that must be true, and the message if it is not. */
interface GuardPolicy {
  readonly name: string;
  readonly resources: readonly Resource[];
  readonly subresources?: readonly string[];
  readonly operations: readonly ('CREATE' | 'UPDATE' | 'DELETE')[];
  /** Applies only in namespaces that a request owns. */
  readonly inRequestNamespaces?: boolean;
  /** CEL that picks the objects to which it applies. */
  readonly only?: string;
  readonly checks: readonly { readonly expression: string; readonly message: string }[];
}

const mapOf = (object: string, section: string): string =>
  `(${object} != null && has(${object}.metadata.${section}) ? ${object}.metadata.${section} : {})`;

/** Variables are evaluated only when a check reads them. */
const GUARD_VARIABLES: Readonly<Record<string, string>> = {
  labels: mapOf('object', 'labels'),
  oldLabels: mapOf('oldObject', 'labels'),
  annotations: mapOf('object', 'annotations'),
  oldAnnotations: mapOf('oldObject', 'annotations'),
};

/** Every key that `selects` picks, in either version of the map, has the same value in both. `k` is the key. */
function unchanged(now: string, before: string, selects: (map: string) => string): string {
  const kept = (from: string, to: string): string =>
    `${from}.all(k, !(${selects(from)}) || (k in ${to} && ${to}[k] == ${from}[k]))`;
  return `${kept(`variables.${now}`, `variables.${before}`)} && ${kept(`variables.${before}`, `variables.${now}`)}`;
}

function sameField(path: string): string {
  const [now, before] = ['object', 'oldObject'].map((object) => `dyn(${object}).${path}`);
  return `(has(${now}) ? has(${before}) && ${now} == ${before} : !has(${before}))`;
}

const isMark = (map: string): string =>
  `k.startsWith('${MARK_PREFIX}') || (k == '${LABELS.managedBy}' && ${map}[k] == 'berth')`;
const DELETING = "request.operation == 'DELETE'";
const UPDATING = "request.operation == 'UPDATE'";

const MARKS_UNCHANGED = {
  expression: `${DELETING} || (${unchanged('labels', 'oldLabels', isMark)} && ${unchanged('annotations', 'oldAnnotations', isMark)})`,
  message: `The labels and annotations under ${MARK_PREFIX}, and ${LABELS.managedBy}=berth, say who owns an object. Leave them as they are; only a cluster administrator can set them.`,
};

const OWNED = `'${ANNOTATIONS.owner}' in variables.oldAnnotations`;
const SEALED_FIELDS = ['spec', 'subjects', 'rules', 'metadata.finalizers', 'metadata.ownerReferences'];

const sealed: GuardPolicy = {
  name: 'berth-sealed',
  resources: SEALED,
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  checks: [
    {
      expression: `!(${OWNED}) || (${UPDATING} && ${SEALED_FIELDS.map(sameField).join(' && ')})`,
      message:
        "This object is sealed: it belongs to Berth. Change the request in your team's namespace instead, or ask the team's owners to, and Berth will change it.",
    },
    {
      expression: `request.operation != 'CREATE' || request.kind.kind != '${ROLE_BINDINGS.kind}' || !object.metadata.name.startsWith('${RBAC_PREFIX}')`,
      message: `Names under ${RBAC_PREFIX} are kept for Berth's own bindings. Choose another name.`,
    },
    MARKS_UNCHANGED,
    {
      // A removal is conditional on the resource version, so a grantee could delay it by editing the binding in a loop.
      expression: `!(${OWNED}) || request.kind.kind != '${ROLE_BINDINGS.kind}' || authorizer.group('${RBAC_GROUP}').resource('${ROLE_BINDINGS.plural}').check('patch').allowed()`,
      message: "Berth's bindings cannot be labelled or annotated from within their namespace. Ask the platform team.",
    },
  ],
};

const RECORDED = `'${ANNOTATIONS.record}' in variables.oldAnnotations`;
// CEL cannot parse the record, but a label of Berth's is in it as "key":"value".
const isOnRecord = (map: string): string =>
  `(k in variables.${map} && variables.oldAnnotations['${ANNOTATIONS.record}'].contains('"' + k + '":"' + variables.${map}[k] + '"'))`;
const isSealedLabel = (): string => `k.startsWith('pod-security.kubernetes.io/') || ${isOnRecord('oldLabels')}`;

// This policy has no selector, because one would match the new labels and so miss their removal.
const namespaces: GuardPolicy = {
  name: 'berth-namespaces',
  resources: [NAMESPACES],
  subresources: ['status', 'finalize'],
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  checks: [
    MARKS_UNCHANGED,
    {
      expression: `!(${RECORDED}) || !(${DELETING})`,
      message:
        'This namespace belongs to Berth. Delete its request with deletionPolicy: Delete, or ask a cluster administrator.',
    },
    {
      expression: `!(${RECORDED}) || ${DELETING} || (${sameField('metadata.ownerReferences')} && ${unchanged('labels', 'oldLabels', isSealedLabel)} && ${unchanged('annotations', 'oldAnnotations', () => isOnRecord('oldAnnotations'))})`,
      message:
        "Berth's labels on this namespace are sealed, as are its annotations. Change the request or the Team instead, or ask the platform team.",
    },
  ],
};

// The next two skip Berth's own objects. The server shows one refusal, and berth-sealed has the right advice.
const ownAccount = [
  "(s.kind == 'ServiceAccount' && (!has(s.namespace) || s.namespace == request.namespace))",
  "(s.kind == 'Group' && s.name == 'system:serviceaccounts:' + request.namespace)",
  "(s.kind == 'User' && s.name.startsWith('system:serviceaccount:' + request.namespace + ':'))",
].join(' || ');
const alreadyBound = `${UPDATING} && has(oldObject.subjects) && s in oldObject.subjects`;

const bindings: GuardPolicy = {
  name: 'berth-bindings',
  resources: [ROLE_BINDINGS],
  operations: ['CREATE', 'UPDATE'],
  inRequestNamespaces: true,
  checks: [
    {
      expression: `${OWNED} || !has(object.subjects) || object.subjects.all(s, (${ownAccount}) || (${alreadyBound}))`,
      message:
        "A binding here may name only this namespace's own service accounts. Add anyone else to spec.access of its request, or ask the team's owners to.",
    },
  ],
};

const ownNamespace = `has(p.namespaceSelector.matchLabels) && 'kubernetes.io/metadata.name' in p.namespaceSelector.matchLabels && p.namespaceSelector.matchLabels['kubernetes.io/metadata.name'] == request.namespace`;
const staysInside = (rules: string, peers: string): string =>
  `(!has(object.spec.${rules}) || object.spec.${rules}.all(r, has(r.${peers}) && size(r.${peers}) > 0 && r.${peers}.all(p, !has(p.ipBlock) && (!has(p.namespaceSelector) || (${ownNamespace})))))`;

const network: GuardPolicy = {
  name: 'berth-network',
  resources: [NETWORK_POLICIES],
  operations: ['CREATE', 'UPDATE'],
  inRequestNamespaces: true,
  checks: [
    {
      expression: `${OWNED} || (${UPDATING} && object.spec == oldObject.spec) || (${staysInside('ingress', 'from')} && ${staysInside('egress', 'to')})`,
      message:
        "A network policy here may not reach past this namespace, which is closed already. If it comes from a chart, set networkPolicy.enabled=false. For traffic from or to elsewhere, add the peer to spec.network of this namespace's request, or ask the team's owners to.",
    },
    {
      // A tenant who created this name first could add a finalizer, and keep a path open after Berth deletes it.
      expression: `${UPDATING} || !object.metadata.name.startsWith('berth-')`,
      message: "Names under berth- are kept for Berth's own network policies. Choose another name.",
    },
  ],
};

const evidence: GuardPolicy = {
  name: 'berth-evidence',
  resources: [REVOCATIONS],
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  checks: [
    {
      expression: `${UPDATING} && object.spec == oldObject.spec`,
      message: 'A Revocation is evidence: only Berth writes and prunes it. To add a remark, annotate it.',
    },
  ],
};

// Before 4.16, OpenShift makes one for each service account.
const BY_OPENSHIFT =
  "request.userInfo.username.startsWith('system:serviceaccount:openshift-infra:') && authorizer.group('').resource('secrets').check('create').allowed()";
// A team's namespace may be older than Berth, and have no label. Its owners are known by their right to file requests there.
function tokens({ compositions }: Platform): GuardPolicy {
  const may = (verb: string, group: string, resource: string): string =>
    `authorizer.group('${group}').resource('${resource}').namespace(request.namespace).check('${verb}').allowed()`;
  const [files] = compositions.map(({ api }) => may('create', groupOf(api.apiVersion), api.plural));
  const inRequestNamespace = `has(namespaceObject.metadata.labels) && '${LABELS.request}' in namespaceObject.metadata.labels`;
  const guarded = `(${inRequestNamespace}) || (${files} && !${may('delete', GROUP, 'guards')})`;
  return {
    name: 'berth-tokens',
    resources: [SECRETS],
    operations: ['CREATE'],
    only: `has(object.type) && object.type == '${TOKEN_TYPE}'`,
    checks: [
      {
        expression: `!(${guarded}) || (${BY_OPENSHIFT})`,
        message:
          'The token in such a Secret would work for ever, and outlive your access. Mount a projected token in the pod instead, or ask the platform team.',
      },
    ],
  };
}

// Operators copy marks onto what they derive from a child. Berth ignores such copies, so they are let through.
const derived = (object: string): string =>
  `(has(${object}.metadata.ownerReferences) && ${object}.metadata.ownerReferences.exists(o, has(o.controller) && o.controller))`;

function marks(resources: readonly Resource[]): GuardPolicy {
  const isCopy = `${derived('object')} && (oldObject == null || ${derived('oldObject')})`;
  return {
    name: 'berth-marks',
    resources,
    operations: ['CREATE', 'UPDATE'],
    inRequestNamespaces: true,
    checks: [
      { ...MARKS_UNCHANGED, expression: `(${isCopy}) || ${MARKS_UNCHANGED.expression}` },
      {
        expression: `!(${OWNED}) || ${derived('object')} == ${derived('oldObject')}`,
        message:
          "This object carries Berth's marks, so it cannot gain or lose a controlling owner. Make another instead.",
      },
    ],
  };
}

function guardPolicies(platform: Platform): GuardPolicy[] {
  const unsealed = childResources(platform).filter((resource) => !isSealed(resource));
  return [
    sealed,
    namespaces,
    bindings,
    network,
    evidence,
    tokens(platform),
    ...(unsealed.length > 0 ? [marks(unsealed)] : []),
  ];
}
