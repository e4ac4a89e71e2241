import { environment, include } from 'berth';
import { ApiObject } from 'cdk8s';
import baseline from './baseline.yaml';

/** Every Environment has a cost centre, the company's baseline, and an Argo CD project that may deploy into it. */
export default environment({
  spec: {
    required: ['costCentre'],
    properties: {
      costCentre: { type: 'string', description: 'Who pays, such as cc-1042.', pattern: '^cc-[0-9]{4}$' },
      contact: { type: 'string', description: 'Where to ask about it.', maxLength: 200 },
    },
  },
  labels: ({ spec }) => ({ 'example.com/cost-centre': spec.costCentre }),
  annotations: ({ spec }) => ({ 'example.com/contact': spec.contact }),
  standingAccess: [{ group: 'pci-auditors', role: 'viewer', tiers: ['pci'] }],
  extend: {
    creates: ['v1/ConfigMap'],
    createsElsewhere: [{ type: 'argoproj.io/v1alpha1/AppProject', namespace: 'argocd' }],
    render(chart, { spec, team, namespace }) {
      include(chart, baseline);
      new ApiObject(chart, 'project', {
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'AppProject',
        metadata: { name: namespace, namespace: 'argocd' },
        spec: {
          description: `Paid by ${spec.costCentre}`,
          sourceRepos: [`https://git.example.com/${team.name}/*`],
          destinations: [{ server: 'https://kubernetes.default.svc', namespace }],
        },
      });
    },
  },
});
