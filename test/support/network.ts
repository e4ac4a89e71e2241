import type { Berth } from './berth.ts';

/**
 * The paths that a namespace's stored policies open beyond DNS and the namespace itself, each as `to PEER PORT` or
 * `from PEER PORT`. It reads the policies by itself, so that a fault in Berth's own model of them cannot hide.
 */
export async function openPaths(berth: Berth, namespace: string): Promise<string[]> {
  return pathsIn(await berth.list('NetworkPolicy', namespace));
}

export function pathsIn(policies): string[] {
  const nameOf = ({ ipBlock, namespaceSelector }) =>
    (ipBlock && `${ipBlock.cidr}${ipBlock.except ? '-in-part' : ''}`) ??
    Object.values(namespaceSelector?.matchLabels ?? {}).join('/');
  const paths = policies.flatMap(({ spec }) =>
    [
      ['to', spec.egress],
      ['from', spec.ingress],
    ].flatMap(([way, rules = []]) =>
      rules.flatMap(({ [way]: peers, ports = [{ port: 'all' }] }) =>
        (peers?.map(nameOf) ?? ['anywhere']).flatMap((peer) => ports.map(({ port }) => `${way} ${peer} ${port}`)),
      ),
    ),
  );
  return [...new Set<string>(paths)]
    .filter((path) => !/^\w+ {2}all$|^to (kube-system|169\.254\.\S+) 53$|^to openshift-dns 5353$/.test(path))
    .sort();
}
