import { LABELS } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { isA } from '../../apis/resources.ts';
import type { Platform } from '../../engine/platform.ts';
import { admit } from '../../manifests/admission.ts';
import { type Diagnostic, diagnose, fromFileProblem, inFileOrder } from '../../manifests/diagnostic.ts';
import { readManifests } from '../../manifests/read.ts';

export interface DevOptions {
  readonly platform?: string;
  readonly namespace?: string;
  readonly cluster?: string;
  readonly once?: boolean;
  readonly timeout: number;
  readonly exclude?: readonly string[];
  readonly binaries?: string;
  readonly kubernetesVersion?: string;
}

/** What a folder asks for. */
export interface Folder {
  /** The objects as written, without defaults. Those that the API server would refuse are left out. */
  readonly objects: readonly KubeObject[];
  readonly diagnostics: readonly Diagnostic[];
}

export async function readFolder(path: string, platform: Platform, options: DevOptions): Promise<Folder> {
  const { manifests, problems } = await readManifests([path], { exclude: options.exclude, kinds: platform.kinds });
  const written = new Map(manifests.map(({ object }) => [object, withoutNulls(object)]));
  const diagnostics = problems.map(fromFileProblem);
  for (const { manifest, state, remarks } of admit(platform, manifests, options.namespace)) {
    for (const remark of remarks) diagnostics.push(diagnose(manifest, remark));
    if (state !== 'valid') written.delete(manifest.object);
  }
  const objects = [...written.values()].filter(
    (object) => !configuresKustomize(object) && !comesFromBerth(object, platform),
  );
  return { objects, diagnostics: inFileOrder(diagnostics) };
}

/** Drops keys with no value, such as `access:`, as `kubectl apply` does. A server-side apply would refuse them. */
function withoutNulls(object: KubeObject): KubeObject {
  return JSON.parse(JSON.stringify(object, (_, value: unknown) => value ?? undefined));
}

/** Such a file may have a kind and a name, but it is not for a cluster. */
function configuresKustomize({ apiVersion, metadata }: KubeObject): boolean {
  const local = metadata.annotations?.['config.kubernetes.io/local-config'] === 'true';
  return local || apiVersion.startsWith('kustomize.config.k8s.io/');
}

/** The saved output of `berth manifests` or `berth render` would fight with the platform as it is now. */
function comesFromBerth(object: KubeObject, { kinds }: Platform): boolean {
  const { labels } = object.metadata;
  return (
    !kinds.some((kind) => isA(kind, object)) &&
    [labels?.[LABELS.managedBy], labels?.['app.kubernetes.io/part-of']].includes('berth')
  );
}
