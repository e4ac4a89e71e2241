import { App } from 'cdk8s';
import platform from '../berth.config.ts';
import { Install } from './install.ts';
import { DEFAULT_BUNDLE } from './revision.ts';

// The app that cdk8s.yaml names: the default platform's install. `berth manifests` prints that of any platform.
const app = new App();
new Install(app, 'berth', { platform, bundle: DEFAULT_BUNDLE });
app.synth();
