import type { Rule } from '../rules/define-rule.ts';

/** The rules that keep a team's workloads from harming the rest of the cluster. Every platform has them unless it drops one. */

export interface WorkloadRuleOptions {
  /** With `warn`, the API server admits the object and warns whoever sent it. @default 'deny' */
  readonly mode?: 'deny' | 'warn';
}

const askSecurity = 'ask security for a PolicyException';
const quoted = (names: readonly string[]): string => JSON.stringify(names);
/** The list at `path`, or an empty one. */
const listAt = (path: string): string => `(has(${path}) ? ${path} : [])`;
/** CEL has no flatten before Kubernetes 1.34. These names hold no comma. */
const flat = (lists: string): string => `${lists}.map(part, part.join(',')).join(',').split(',').filter(n, n != '')`;
const annotation = (object: string, key: string): string =>
  `(has(${object}.metadata) && has(${object}.metadata.annotations) && '${key}' in ${object}.metadata.annotations ? ${object}.metadata.annotations['${key}'].split(',').map(n, n.trim()) : [])`;

const EVERY_HOST = "'every host, as a route without one or a defaultBackend does'";
// external-dns also takes a name with its final dot.
const DNS_NAMES = `(${['hostname', 'internal-hostname']
  .map((key) => `dyn(${annotation('it', `external-dns.alpha.kubernetes.io/${key}`)})`)
  .join(' + ')}).map(n, n.endsWith('.') ? n.substring(0, size(n) - 1) : n)`;
const unlisted = (...lists: string[]): string =>
  `(${lists.map((list) => `dyn(${list})`).join(' + ')}).filter(h, !h.matches('^[-a-z0-9.*]+$') || !variables.hosts.exists(p, h == p || (p.startsWith('*.') && h.endsWith(p.substring(1)))))`;
// A route whose parents are all Services of its own namespace belongs to a service mesh, and needs no host.
const IN_MESH = `has(it.spec.parentRefs) && it.spec.parentRefs.all(p, has(p.kind) && p.kind == 'Service' && (!('namespace' in p) || p['namespace'] == it.metadata['namespace']))`;
const ROUTE = unlisted(
  `size(${listAt('it.spec.hostnames')}) > 0 ? dyn(it.spec.hostnames) : dyn(${IN_MESH} ? [] : [${EVERY_HOST}])`,
  DNS_NAMES,
);

export function hosts(options: WorkloadRuleOptions = {}): Rule {
  return {
    ...options,
    name: 'hosts',
    description: 'An Ingress or a route names only hosts that its Team lists.',
    workload: {
      offences: {
        'networking.k8s.io/v1/Ingress': unlisted(
          `${listAt('it.spec.rules')}.map(r, has(r.host) && r.host != '' ? string(r.host) : ${EVERY_HOST})`,
          `has(it.spec.defaultBackend) ? [${EVERY_HOST}] : []`,
          flat(`${listAt('it.spec.tls')}.map(t, ${listAt('t.hosts')})`),
          annotation('it', 'nginx.ingress.kubernetes.io/server-alias'),
          DNS_NAMES,
        ),
        'v1/Service': unlisted(DNS_NAMES),
        ...Object.fromEntries(
          ['HTTP', 'GRPC', 'TLS', 'TCP', 'UDP'].map((kind) => [`gateway.networking.k8s.io/v1/${kind}Route`, ROUTE]),
        ),
      },
      message: 'This team may not route {}.',
      remedy: "Name a host from the Team's spec.hosts, or ask the platform team to add yours there.",
    },
  };
}

export function externalIps(options: WorkloadRuleOptions = {}): Rule {
  return {
    ...options,
    name: 'external-ips',
    description: 'A Service has no externalIPs.',
    workload: {
      offences: { 'v1/Service': listAt('it.spec.externalIPs') },
      message: "externalIPs would take the whole cluster's traffic to {}.",
      remedy: `Use an Ingress or a Service of type LoadBalancer, or ${askSecurity}.`,
    },
  };
}

export interface PriorityClassOptions extends WorkloadRuleOptions {
  /** The only classes that pods may name. @default any but Kubernetes' own */
  readonly allowed?: readonly string[];
}

export function priorityClasses({ allowed, ...options }: PriorityClassOptions = {}): Rule {
  const refused = allowed ? `c != '' && !(c in ${quoted(allowed)})` : "c.startsWith('system-')";
  return {
    ...options,
    name: 'priority-classes',
    description: "A pod does not outrank the cluster's own.",
    workload: {
      offences: { pods: `(has(it.priorityClassName) ? [it.priorityClassName] : []).filter(c, ${refused})` },
      message: 'The priority class {} is not for teams.',
      remedy: `Remove priorityClassName, ask the platform team which class to use, or ${askSecurity}.`,
    },
  };
}

export function nodeName(options: WorkloadRuleOptions = {}): Rule {
  return {
    ...options,
    name: 'node-name',
    description: 'A pod is placed by the scheduler.',
    workload: {
      offences: { pods: "has(it.nodeName) && it.nodeName != '' ? [it.nodeName] : []" },
      message: "nodeName: {} would bypass the scheduler and the node's taints.",
      remedy: `Use nodeSelector or affinity, or ${askSecurity}.`,
    },
  };
}

export interface TolerationOptions extends WorkloadRuleOptions {
  /** The keys of the taints that pods may not tolerate. @default the control plane's */
  readonly reserved?: readonly string[];
}

const CONTROL_PLANE = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master', 'CriticalAddonsOnly'];

export function tolerations({ reserved = CONTROL_PLANE, ...options }: TolerationOptions = {}): Rule {
  const keys = `${listAt('it.tolerations')}.map(t, has(t.key) && t.key != '' ? string(t.key) : 'every taint')`;
  return {
    ...options,
    name: 'tolerations',
    description: "A pod tolerates neither every taint nor the control plane's.",
    workload: {
      offences: { pods: `${keys}.filter(key, key in ${quoted(['every taint', ...reserved])})` },
      message: 'A pod here may not tolerate {}.',
      remedy: `Give each toleration the key of a taint that is meant for your nodes, or ${askSecurity}.`,
    },
  };
}

export interface DeviceOptions extends WorkloadRuleOptions {
  /** Extended resources that any pod may ask for, whatever its size. */
  readonly allowed?: readonly string[];
}

export function devices({ allowed = [], ...options }: DeviceOptions = {}): Rule {
  const containers = `(dyn(${listAt('it.containers')}) + dyn(${listAt('it.initContainers')}))`;
  // Kubernetes demands a limit for each extended resource, so the requests need no look.
  const names = flat(
    `${containers}.map(c, has(c.resources) && has(c.resources.limits) ? c.resources.limits.map(k, string(k)) : [])`,
  );
  return {
    ...options,
    name: 'devices',
    description: 'A pod asks only for the GPUs, other devices and huge pages that its size has.',
    workload: {
      offences: {
        pods: `${names}.filter(r, (r.contains('/') || r.startsWith('hugepages-')) && !(r in variables.devices) && !(r in ${quoted(allowed)}))`,
      },
      message: "This environment's size has no {}.",
      remedy: `Set spec.size to one that has, ask the platform team for such a size, or ${askSecurity}.`,
    },
  };
}

export function storageClasses(options: WorkloadRuleOptions = {}): Rule {
  const ofClaims = (claims: string): string =>
    `${flat(`${claims}.map(c, dyn(has(c.spec.storageClassName) ? [c.spec.storageClassName] : []) + dyn(${annotation('c', 'volume.beta.kubernetes.io/storage-class')}))`)}.filter(name, !(name in variables.storageClasses))`;
  return {
    ...options,
    name: 'storage-classes',
    description: "A volume has the cluster's default storage class, or one that its size has.",
    workload: {
      offences: {
        'v1/PersistentVolumeClaim': ofClaims('[it]'),
        'apps/v1/StatefulSet': ofClaims(listAt('it.spec.volumeClaimTemplates')),
        pods: ofClaims(`${listAt('it.volumes')}.filter(v, has(v.ephemeral)).map(v, v.ephemeral.volumeClaimTemplate)`),
      },
      message: "This environment's size has no storage class {}.",
      remedy: `Remove storageClassName for the default class, ask the platform team for a size that has it, or ${askSecurity}.`,
    },
  };
}

export const WORKLOAD_RULES = [hosts, externalIps, priorityClasses, nodeName, tolerations, devices, storageClasses].map(
  (rule) => rule(),
);
