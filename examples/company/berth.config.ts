import { definePlatform } from 'berth';
import defaults from 'berth/platform';
import environment from './environment.js';
import microservice from './microservice.js';

export default definePlatform({
  extends: defaults,
  tiers: [
    { name: 'dev', like: 'development' },
    { name: 'qa', like: 'staging' },
    { name: 'prod', like: 'production' },
    { name: 'pci', like: 'production' },
  ],
  compositions: [environment, microservice],
});
