import { kitPlatform } from './kit.ts';

export default kitPlatform({
  creates: [
    'v1/ConfigMap',
    'example.com/v1/Registry',
    'example.com/v1/Queue',
    'example.com/v1/Setting',
    'monitoring.coreos.com/v1/ServiceMonitor',
  ],
});
