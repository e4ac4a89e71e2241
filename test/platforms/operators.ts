import { kitPlatform } from './kit.ts';

export default kitPlatform({
  creates: ['example.com/v1/Queue', 'example.com/v1/Setting', 'monitoring.coreos.com/v1/ServiceMonitor'],
});
