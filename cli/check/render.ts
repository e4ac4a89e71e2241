import type { KubeObject } from '../../apis/object.ts';
import { paintFor } from '../output/colour.ts';
import { progress } from '../output/progress.ts';
import { toJson } from '../output/text.ts';
import { toYaml } from '../output/yaml.ts';
import { examine } from './examine.ts';
import { diagnosticText } from './formats.ts';
import { exitCodeOf, type InputOptions, readInputs, requireSome } from './inputs.ts';
import { renderedObjects } from './rendered.ts';

export interface RenderOptions extends InputOptions {
  readonly output: 'yaml' | 'json';
}

/** Prints the objects to standard output and the findings to standard error. Resolves to the exit code. */
export async function render(paths: readonly string[], options: RenderOptions): Promise<number> {
  const { platform, contents, describe } = await readInputs(paths, options);
  const line = progress();
  const rendered: KubeObject[][] = [];
  const { diagnostics } = examine(platform, contents, {
    now: Date.now(),
    namespace: options.namespace,
    describe,
    onEvaluated(_, changes) {
      rendered.push(renderedObjects(changes));
      line.update(`Rendering ${rendered.length} of ${contents.manifests.length}`);
    },
  });
  line.done();
  requireSome(paths, 'request to render', rendered.length, diagnostics);

  const items = rendered.flat();
  process.stdout.write(options.output === 'json' ? toJson({ apiVersion: 'v1', kind: 'List', items }) : toYaml(items));
  const paint = paintFor(process.stderr);
  process.stderr.write(diagnostics.map((diagnostic) => diagnosticText(diagnostic, paint)).join('\n'));
  return exitCodeOf(contents, diagnostics);
}
