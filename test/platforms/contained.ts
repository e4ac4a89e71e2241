import { defineApi, defineComposition, definePlatform, environment, fields, SHIPPED_ROLES } from 'berth';
import { k8s } from 'cdk8s-plus-28';
import databases from '../../examples/postgres/berth.config.ts';

const Keys = defineApi({
  kind: 'Keys',
  plural: 'keys',
  description: 'A password, and perhaps an encryption key and a copied value.',
  spec: { type: 'object', properties: { environment: fields.environment, mode: { type: 'string' } } },
});

export default definePlatform({
  extends: databases,
  compositions: [
    environment({ roles: { ...SHIPPED_ROLES, edit: 'edit', reader: 'secret-reader' } }),
    defineComposition(Keys, {
      creates: ['v1/Secret'],
      render(chart, { name, spec: { mode }, secrets }) {
        if (mode === 'throws') throw new Error('broken');
        const password = secrets.generated();
        const stringData = {
          password,
          url: `https://app:${password}@example.com`,
          ...(mode === 'encrypts' && { key: secrets.generated({ replaceable: false }) }),
          ...(mode === 'copies' && { copied: secrets.fromRequest('source', 'key') }),
        };
        new k8s.KubeSecret(chart, 'secret', { metadata: { name }, stringData });
      },
    }),
  ],
});
