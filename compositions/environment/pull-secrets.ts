import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import type { SecretReferences } from '../secrets.ts';

const KEY = '.dockerconfigjson';

/** Copies of the platform's image pull secrets, on the default service account. The engine gives them to the other accounts. */
export class PullSecrets extends Construct {
  constructor(scope: Construct, id: string, props: { names: readonly string[]; secrets: SecretReferences }) {
    super(scope, id);
    for (const name of props.names) {
      new k8s.KubeSecret(this, `secret-${name}`, {
        metadata: { name },
        type: 'kubernetes.io/dockerconfigjson',
        stringData: { [KEY]: props.secrets.fromPlatform(name, KEY) },
      });
    }
    new k8s.KubeServiceAccount(this, 'account', {
      metadata: { name: 'default' },
      imagePullSecrets: props.names.map((name) => ({ name })),
    });
  }
}
