import { failRender } from '../engine/deadline.ts';

/**
 * What a platform's code could read that differs between a laptop and the controller. Its bundle gets stand-ins that fail
 * while it renders, and work as usual otherwise, as an outside system needs. This finds mistakes, and is no sandbox.
 */

const INSTEAD = {
  'a file': "Import it, as in: import text from './old.yaml', and pass YAML to include(chart, text)",
  'the environment': 'Write the value into the platform, or make it a field of the request',
  'the clock': 'Take the time from the request, or from observed()',
  'the network': 'Use provision() for an outside system, or observed() for the cluster',
  'a random value': 'Use secrets.generated()',
  'another program': 'Run it beforehand, import its YAML, and pass that to include(chart, text)',
};
type Source = keyof typeof INSTEAD;

/** For each module: what its functions read, and which of them do. Classes are left alone. */
const MODULES: readonly (readonly [module: RegExp, Source, members?: RegExp])[] = [
  [/^fs(\/promises)?$/, 'a file'],
  [/^(child_process|worker_threads)$/, 'another program'],
  [/^(https?|http2|tls|dns|dns\/promises|dgram|net)$/, 'the network', /^(?!isIP)[a-z]/],
  [/^os$/, 'the environment'],
  [/^crypto$/, 'a random value', /^(random|generate|getRandom)/],
  [/^cdk8s$/, 'a file', /^Include$/],
  [/^cdk8s$/, 'another program', /^Helm$/],
];

type Require = (specifier: string) => unknown;

/** The globals and the `require` for a bundle. `mustBePure` is asked at each use. */
export function guarded(
  require: Require,
  mustBePure: () => boolean,
): { globals: Record<string, unknown>; require: Require } {
  const refuse = (source: Source): void => {
    if (mustBePure())
      failRender(new Error(`This depends on ${source}, so it would differ in the controller. ${INSTEAD[source]}.`));
  };
  const trapped = <T extends object>(call: T, source: Source, self?: object, isPure = (_: unknown[]) => false): T =>
    new Proxy(call, {
      apply(target, that, args) {
        refuse(source);
        return Reflect.apply(target as () => unknown, self ?? that, args);
      },
      construct(target, args, made) {
        if (!isPure(args)) refuse(source);
        return Reflect.construct(target as new () => object, args, made);
      },
    });
  /** A view of an object in which `replace` may stand in for each member. */
  const view = <T extends object>(target: T, replace: (member: unknown, name: string) => unknown): T => {
    const members = new Map<string, unknown>();
    return new Proxy(target, {
      get(_, name) {
        const member: unknown = Reflect.get(target, name);
        const fixed =
          Object.getOwnPropertyDescriptor(target, name)?.configurable === false &&
          'value' in (Object.getOwnPropertyDescriptor(target, name) ?? {});
        return typeof name === 'symbol' || fixed
          ? member
          : (members.getOrInsertComputed(name, () => replace(member, name)) ?? member);
      },
    });
  };
  const trapping = <T extends object>(target: T, source: Source, names = /^[a-z]/): T =>
    view(target, (member, name) => {
      if ((name === 'promises' || name === 'webcrypto') && member) return trapping(member, source, names);
      return typeof member === 'function' && names.test(name) ? trapped(member, source, target) : undefined;
    });

  const read = (trap: 'get' | 'has' | 'ownKeys') => (target: object, name: string) => {
    refuse('the environment');
    return Reflect[trap](target, name) as never;
  };
  const env = new Proxy(process.env, { get: read('get'), has: read('has'), ownKeys: read('ownKeys') as never });
  const machine = trapping(trapping(process, 'the clock', /^(hrtime|uptime)$/), 'the environment', /^cwd$/);
  const globals: Record<string, unknown> = {
    process: view(machine, (_, name) => (name === 'env' ? env : undefined)),
    Date: trapping(
      trapped(Date, 'the clock', undefined, (args) => args.length > 0),
      'the clock',
      /^now$/,
    ),
    Temporal: view(Temporal, (_, name) => (name === 'Now' ? trapping(Temporal.Now, 'the clock') : undefined)),
    performance: view(performance, (member, name) =>
      typeof member === 'function'
        ? name === 'now'
          ? trapped(member, 'the clock', performance)
          : member.bind(performance)
        : undefined,
    ),
    Math: trapping(Math, 'a random value', /^random$/),
    crypto: trapping(crypto, 'a random value', /^(random|getRandom)/),
    fetch: trapped(fetch, 'the network'),
  };
  const everything = view(globalThis, (_, name) => (Object.hasOwn(globals, name) ? globals[name] : undefined));

  const modules = new Map<string, unknown>([['process', globals.process]]);
  const load = (specifier: string, name: string): unknown => {
    const module = require(specifier) as Record<string, object>;
    if (name === 'perf_hooks') return { ...module, performance: globals.performance };
    const applying = MODULES.filter(([pattern]) => pattern.test(name));
    const wrapped = applying.reduce((inner, [, source, members]) => trapping(inner, source, members), module);
    if (name === 'cdk8s')
      return view(wrapped, (yaml, member) =>
        member === 'Yaml' ? trapping(yaml as object, 'a file', /^(load|save|tmp)$/) : undefined,
      );
    if (name !== 'cdk8s-plus-28') return wrapped;
    return view(wrapped, (member, key) =>
      key === 'ConfigMap' ? withoutFiles(member as ConfigMapClass, () => refuse('a file')) : undefined,
    );
  };
  return {
    globals: { ...globals, globalThis: everything, global: everything },
    require(specifier) {
      const name = specifier.replace(/^node:/, '');
      return modules.getOrInsertComputed(name, () => load(specifier, name));
    },
  };
}

type ConfigMapClass = typeof import('cdk8s-plus-28').ConfigMap;

function withoutFiles(ConfigMap: ConfigMapClass, refuse: () => void): ConfigMapClass {
  return class extends ConfigMap {
    override addFile(...args: Parameters<InstanceType<ConfigMapClass>['addFile']>): void {
      refuse();
      super.addFile(...args);
    }
  };
}
