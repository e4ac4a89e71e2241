import { DEFAULT_SIZES, defineApi, defineComposition, definePlatform, environment, fields, SHIPPED_ROLES } from 'berth';
import { ConfigMap } from 'cdk8s-plus-28';
import webApps from '../../examples/web-app/berth.config.ts';

const Pass = defineApi({
  kind: 'Pass',
  description: "Grants of its own in another request's namespace.",
  spec: {
    type: 'object',
    required: ['environment'],
    properties: { environment: fields.environment, access: fields.access(['viewer']) },
  },
});

/** Staging has standing access, one size has a quota key of its own, and the application `broken` cannot be rendered. */
export default definePlatform({
  extends: webApps,
  compositions: [
    defineComposition(Pass, {
      creates: ['v1/ConfigMap'],
      roles: { viewer: SHIPPED_ROLES.viewer },
      render: (chart, { name }) => void new ConfigMap(chart, 'note', { metadata: { name } }),
    }),
    environment({
      sizes: { ...DEFAULT_SIZES, counted: { quota: { ...DEFAULT_SIZES.small.quota, services: 5 } } },
      standingAccess: [{ group: 'sre', role: 'viewer', tiers: ['staging'] }],
      labels({ spec }) {
        if (spec.application === 'broken') throw new Error('broken');
        return {};
      },
    }),
  ],
});
