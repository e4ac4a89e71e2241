import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Clusters } from '../../apis/cluster.ts';
import { editorSchema } from '../../apis/json-schema.ts';
import { type Kind, versionOf } from '../../apis/kind.ts';
import { groupOf } from '../../apis/object.ts';
import { REVOCATIONS } from '../../apis/revocation.ts';
import defaults from '../../berth.config.ts';
import { readRegularFile } from '../../manifests/regular.ts';
import { UsageError } from '../../output/errors.ts';
import { count, toJson } from '../../output/text.ts';
import { loadPlatform } from '../load.ts';
import { NOTICE, type Part } from './parts.ts';
import { reasonsPage, referencePage } from './reference.ts';
import { generateConstructs, generateTypes, openApiDocument } from './types.ts';

interface GenerateOptions {
  readonly platform?: string;
  readonly out?: string;
  readonly docs?: string;
  readonly only: readonly Part[];
  readonly own?: boolean;
  readonly check?: boolean;
}

/** Contents by path. `undefined` marks a file that is to go. */
type Files = Map<string, string | undefined>;

/** Writes what is out of date, and gives the exit code. */
export async function generate(options: GenerateOptions, print: (line: string) => void = console.log): Promise<number> {
  const { platform } = await loadPlatform(options.platform);
  const shipped = options.own ? defaults.kinds.map(({ kind }) => kind) : [];
  const kinds = platform.kinds.filter(({ kind }) => !shipped.includes(kind));
  const out = options.out ?? join(dirname(options.platform ?? '.'), 'generated');
  const docs = options.docs ?? join(out, 'reference');
  const parts = await Promise.all(options.only.map((part) => filesOf(part, kinds, platform.clusters, out, docs)));
  const stale = parts.flatMap((files) => [...files]).filter(([path, content]) => read(path) !== content);

  const foreign = stale.find(([path]) => read(path)?.includes(NOTICE) === false);
  if (foreign) {
    throw new UsageError(`${foreign[0]} was not written by berth generate. Move it, or choose another folder.`);
  }
  if (stale.length === 0) print('The generated files are current.');
  else if (options.check) {
    print(stale.map(([path]) => path).join('\n'));
    print(`${count(stale.length, 'file is', 'files are')} out of date. Generate again, without --check.`);
    return 1;
  }
  for (const [path, content] of stale) {
    mkdirSync(dirname(path), { recursive: true });
    if (content === undefined) rmSync(path);
    else writeFileSync(path, content);
    print(`${content === undefined ? 'Removed' : 'Wrote'} ${path}`);
  }
  return 0;
}

async function filesOf(
  part: Part,
  kinds: readonly Kind[],
  clusters: Clusters,
  out: string,
  docs: string,
): Promise<Files> {
  const filed = kinds.filter((kind) => kind !== REVOCATIONS);
  switch (part) {
    case 'types':
      return new Map([[join(out, 'types.ts'), await generateTypes(kinds, clusters)]]);
    case 'constructs':
      return new Map([[join(out, 'requests.ts'), await generateConstructs(filed)]]);
    case 'openapi':
      return new Map([[join(out, 'openapi.json'), toJson(openApiDocument(kinds))]]);
    case 'schemas': {
      const byGroup = Map.groupBy(filed, ({ apiVersion }) => groupOf(apiVersion));
      const folder = join(out, 'schemas');
      const earlier = existsSync(folder)
        ? readdirSync(folder).filter((name) => statSync(join(folder, name)).isDirectory())
        : [];
      const fileOf = (kind: Kind): [string, string] => [
        `${kind.kind.toLowerCase()}_${versionOf(kind)}.json`,
        toJson({ $comment: NOTICE, ...editorSchema(kind) }),
      ];
      const groups = new Set([...byGroup.keys(), ...earlier]);
      return new Map(
        [...groups].flatMap((group) => [...folderOf(join(folder, group), byGroup.get(group)?.map(fileOf) ?? [])]),
      );
    }
    case 'reference':
      return folderOf(docs, [
        ...kinds.map((kind): [string, string] => [`${kind.kind.toLowerCase()}.md`, referencePage(kind)]),
        ['reasons.md', reasonsPage()],
      ]);
  }
}

/** The wanted files of a folder. Generated files that are no longer wanted are marked for removal. */
function folderOf(folder: string, wanted: readonly [name: string, content: string][]): Files {
  const present = existsSync(folder) ? readdirSync(folder).filter((name) => /\.(md|json)$/.test(name)) : [];
  const ours = present.map((name) => join(folder, name)).filter((path) => read(path)?.includes(NOTICE));
  const files: Files = new Map(ours.map((path) => [path, undefined]));
  for (const [name, content] of wanted) files.set(join(folder, name), content);
  return files;
}

/** Git may have checked the file out with Windows line endings. */
function read(path: string): string | undefined {
  return existsSync(path) ? readRegularFile(path).toString().replaceAll('\r\n', '\n') : undefined;
}
