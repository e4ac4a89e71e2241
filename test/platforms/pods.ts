import { definePlatform, environment } from 'berth';
import webApps from '../../examples/web-app/berth.config.ts';

export default definePlatform({ extends: webApps, compositions: [environment({ imagePullSecrets: ['registry'] })] });
