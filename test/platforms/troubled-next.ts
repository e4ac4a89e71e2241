import { troubled } from './troubled.ts';

export default troubled({ broken: true });
