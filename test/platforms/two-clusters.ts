import { definePlatform, environment } from 'berth';
import defaults from 'berth/platform';

export default definePlatform({
  extends: defaults,
  clusters: { eu: { region: 'eu-west' }, us: { region: 'us-east' } },
  compositions: [environment({ labels: ({ cluster }) => ({ 'example.com/region': cluster.region }) })],
});
