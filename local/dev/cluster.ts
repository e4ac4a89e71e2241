import { writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { SERVICE_ACCOUNT, SYSTEM_NAMESPACE } from '../../apis/marks.ts';
import { resourceNamed } from '../../apis/resources.ts';
import { DEPLOYMENT_NAME } from '../../install/workload.ts';
import { KubeClient } from '../../kube/client.ts';
import { isApiError } from '../../kube/errors.ts';
import { UsageError } from '../../output/errors.ts';
import { type ClusterOptions, type LocalCluster, startCluster } from '../cluster.ts';
import { kubeconfigFor } from '../credentials.ts';

/** The cluster that `berth dev` works on. */
export interface DevCluster extends AsyncDisposable {
  readonly client: KubeClient;
  /** Set for a cluster that `berth dev` started. */
  readonly local?: LocalCluster;
  /** How a controller that runs in `directory` reaches the cluster, with the rights of Berth's ServiceAccount. */
  controllerLogin(directory: string): Promise<{ args: string[]; env?: NodeJS.ProcessEnv }>;
}

export async function startOwnCluster(options: ClusterOptions): Promise<DevCluster> {
  const local = await startCluster(options);
  const client = await KubeClient.connect({ kubeconfig: local.kubeconfig });
  return {
    client,
    local,
    async controllerLogin(directory) {
      const token = await local.tokenFor(SYSTEM_NAMESPACE, SERVICE_ACCOUNT);
      await writeFile(join(directory, 'kubeconfig'), kubeconfigFor(local, { token }));
      return { args: ['--kubeconfig=kubeconfig'] };
    },
    async [Symbol.asyncDispose]() {
      client.close();
      await local.stop();
    },
  };
}

/** Refuses a cluster on which Berth is deployed, since the loop would replace its platform and compete with its controller. */
export async function joinCluster(
  kubeconfig: string | undefined,
  context: string,
  signal: AbortSignal,
): Promise<DevCluster> {
  const client = await KubeClient.connect({ kubeconfig, context });
  const deployment = { namespace: SYSTEM_NAMESPACE, name: DEPLOYMENT_NAME };
  try {
    if (await client.get(resourceNamed('apps/v1/Deployment'), deployment, signal)) {
      throw new UsageError(
        `Berth is deployed in the cluster of the context ${context}, and berth dev would replace its platform. Name a cluster without it, or preview the change with berth plan.`,
      );
    }
  } catch (error) {
    client.close();
    throw isApiError(error)
      ? new UsageError(`Cannot use the context ${context} at ${client.server}: ${error.message}.`)
      : error;
  }
  // The controller impersonates its account, so that no token for the user's cluster is made or written down.
  const args = [`--context=${context}`, `--as=system:serviceaccount:${SYSTEM_NAMESPACE}:${SERVICE_ACCOUNT}`];
  const files = (kubeconfig ? [kubeconfig] : (process.env.KUBECONFIG?.split(delimiter) ?? [])).filter(Boolean);
  const env = { ...process.env, KUBECONFIG: files.map((file) => resolve(file)).join(delimiter) };
  return { client, controllerLogin: async () => ({ args, env }), [Symbol.asyncDispose]: async () => client.close() };
}
