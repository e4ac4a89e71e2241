import { Command, InvalidArgumentError, Option } from 'commander';
import type { Address } from '../controller/runtime/probes.ts';
import { wrap } from '../output/text.ts';
import manifest from '../package.json' with { type: 'json' };
import { FAILURES } from '../plan/changes.ts';
import { PARTS } from '../platform/generate/parts.ts';
import { CONCERN_NAMES, CONCERNS, SECTIONS, SEVERITIES } from '../review/concerns.ts';

// This file declares the commands and their flags. Each imports its work only when it runs, so that --help starts at once.

const CLUSTER = ['kubeconfig', 'context'];
const OFFLINE = ['platform', 'cluster', 'namespace'];
const ALL = [...OFFLINE, ...CLUSTER];

const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const excludeOption = (): Option =>
  new Option('--exclude <pattern>', 'pass over these files, written as in .gitignore (repeatable)').argParser(
    repeatable,
  );

/** `-o`. The first format is the default. */
const outputOption = (formats: readonly string[]): Option =>
  new Option('-o, --output <format>', 'the output format').choices(formats).default(formats[0]);

const KINDS = Object.keys(FAILURES).join(', ');
const V8_FLAGS = [
  // By default V8 lets the heap grow to several times what is live, which here costs 70 MB and saves little time.
  '--semi-space-growth-factor=1',
  '--heap-growing-percent=40',
  // A young generation this small is collected sooner by one thread than by several.
  '--no-parallel-scavenge',
  // The work is spread over many functions, so inlining costs the compiler 8 MB and gains nothing.
  '--no-turbo-inlining',
];
const concernsOf = (severity: string): string =>
  CONCERN_NAMES.filter((name) => CONCERNS[name].severity === severity).join(', ');

/** Every command takes the global flags, before or after its name. Its help lists only those that it `heeds`. */
function define(name: string, heeds: readonly string[], more: string): Command {
  const visibleGlobalOptions = ({ parent }: Command): Option[] =>
    parent?.options.filter((option) => heeds.includes(option.name())) ?? [];
  return new Command(name)
    .configureHelp({ showGlobalOptions: true, visibleGlobalOptions })
    .addHelpText('after', more)
    .exitOverride();
}

function exitWith(code: number): void {
  process.exitCode = code;
}

const CHECK = `
Examples:
  berth check teams/
  kustomize build overlays/prod | berth check -
  berth check teams/ -o sarif > berth.sarif

Exits with 0 if clean or with only warnings, 1 if something is invalid or denied,
and 2 if it could not run.`;

const check = define('check', OFFLINE, CHECK)
  .description('Validate and judge requests, with no cluster')
  .argument('<path...>', 'files, folders, or - for standard input')
  .addOption(excludeOption())
  .option('--fix', 'first give renamed fields their current names, in the files')
  .addOption(outputOption(['text', 'json', 'sarif', 'markdown']))
  .action(async (paths: string[], _, command) =>
    exitWith(await (await import('./run/check.ts')).check(paths, command.optsWithGlobals())),
  );

const RENDER = `
Examples:
  berth render teams/payments/checkout-dev.yaml
  berth render teams/ -o json | jq '.items[].kind'

Findings, and the whole of any error that a composition throws, go to standard error.
It exits as berth check does.`;

const render = define('render', OFFLINE, RENDER)
  .description('Print what requests become')
  .argument('<path...>', 'files, folders, or - for standard input')
  .option(
    '--observed <path>',
    'live objects for compositions to observe, as kubectl get -o yaml prints them (repeatable)',
    repeatable,
  )
  .addOption(excludeOption())
  .addOption(outputOption(['yaml', 'json']))
  .action(async (paths: string[], _, command) =>
    exitWith(await (await import('./run/check.ts')).render(paths, command.optsWithGlobals())),
  );

const TEST = `
Examples:
  berth test security/

For a Policy NAME, the requests in NAME/pass*.yaml must pass it, and those in
NAME/fail*.yaml must not. It exits as berth check does.`;

const test = define('test', ['platform', 'cluster'], TEST)
  .description('Test Policies on requests that must pass and fail, with no cluster')
  .argument('<path...>', 'the files or folders that hold the Policies and their cases')
  .addOption(excludeOption())
  .action(async (paths: string[], _, command) =>
    exitWith(await (await import('./run/check.ts')).test(paths, command.optsWithGlobals())),
  );

const PLAN = `
Examples:
  berth plan teams/payments --prune --fail-on deletion,denial
  berth plan --delete teams/payments/team.yaml
  berth plan --platform berth.config.ts --fail-on access-loss

It only reads. It needs the ClusterRole berth:reviewer, and for workloads
berth:workload-reviewer. Exits with 1 if a file is invalid or --fail-on applies, and 2 if it could not run.`;

const plan = define('plan', ALL, PLAN)
  .description('Show what would change in a cluster, access first')
  .argument('[path...]', "files, folders or -; without any, the platform's code over the whole fleet")
  .option('--delete <path>', 'plan to delete the objects in this file or folder (repeatable)', repeatable)
  .option('--prune', 'plan to delete the requests that the paths lack, in their teams or that of -n')
  .option('--fail-on <changes>', `exit with 1 on any of ${KINDS}`, failures)
  .addOption(excludeOption())
  .addOption(outputOption(['text', 'json', 'markdown']))
  .action(async (paths: string[], _, command) =>
    exitWith(await (await import('./run/plan.ts')).plan(paths, command.optsWithGlobals())),
  );

const DEV = `
Examples:
  berth dev teams/
  berth dev teams/ --once --kubernetes-version 1.30
  berth dev teams/ --context kind-dev

It touches a cluster of yours only if --context names it. With --once it exits
with 0 if all is Ready, 1 if not, and 2 if it could not run.`;

const dev = define('dev', ALL, DEV)
  .description('Run the controller on a local cluster, or on yours, and keep a folder applied')
  .argument('[dir]', 'the folder of requests', '.')
  .option('--once', 'exit once everything has settled, with 0 only if every request is Ready')
  .option('--timeout <seconds>', 'with --once: give up when nothing has changed for this long', seconds, 120)
  .addOption(excludeOption())
  .option('--binaries <dir>', 'a folder with etcd, kube-apiserver and kube-controller-manager (default: fetch them)')
  .option('--kubernetes-version <version>', 'the version to fetch, such as 1.30')
  .action(async (folder: string, _, command) =>
    exitWith(await (await import('./run/dev.ts')).dev(folder, command.optsWithGlobals())),
  );

const INIT = `
Examples:
  berth init my-platform`;

const init = define('init', [], INIT)
  .description('Start a platform, with an API, a composition, a rule, a test and sample requests')
  .argument('[dir]', 'the folder to write to', '.')
  .action(async (folder: string) => (await import('../platform/init.ts')).init(folder));

const GENERATE = `
Examples:
  berth generate
  berth generate --check`;

const generate = define('generate', ['platform'], GENERATE)
  .description("Write a platform's types, constructs, schemas and reference")
  .option('--out <dir>', 'where to write (default: generated/ beside the platform)')
  .option('--docs <dir>', 'where to write the reference (default: reference/ in --out)')
  .addOption(new Option('--only <parts...>', 'what to write').choices(PARTS).default(PARTS, 'all'))
  .option('--own', 'leave out the kinds that Berth ships')
  .option('--check', 'write nothing, and exit with 1 if a file is out of date')
  .action(async (_, command) =>
    exitWith(await (await import('../platform/generate/generate.ts')).generate(command.optsWithGlobals())),
  );

const MANIFESTS = `
Examples:
  berth manifests --image registry.example.com/berth:1.0.0 > berth.yaml
  berth manifests --argocd-health`;

const manifests = define('manifests', ['platform', 'cluster'], MANIFESTS)
  .description("Print the install as YAML, the platform's bundle included")
  .option('--image <name>', "the controller's image, built from Berth's Dockerfile (default: berth:VERSION)", image)
  .option('--replicas <number>', 'how many controllers to run, of which one leads (default: 2)', replicas)
  .option('--argocd-health', "print only Argo CD's health checks for the platform's kinds, as a patch for argocd-cm")
  .addOption(outputOption(['yaml', 'json']))
  .action(async (_, command) => (await import('./run/manifests.ts')).printManifests(command.optsWithGlobals()));

const CONTROLLER = `
Examples:
  berth controller --listen 127.0.0.1:8080

The Deployment that berth manifests prints runs this command.`;

const controller = define('controller', ['platform', 'cluster', ...CLUSTER], CONTROLLER)
  .description('Run the controller')
  .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz; without a host, on every interface', address)
  .addOption(
    new Option('--log-level <level>', 'the least severe level to log')
      .choices(['trace', 'debug', 'info', 'warn', 'error', 'silent'])
      .default('info'),
  )
  .option('--lease-duration <seconds>', 'how long a standby waits for a silent leader', leaseSeconds, 15)
  .option('--as <user>', "impersonate this user, such as Berth's ServiceAccount")
  .option('--no-leader-election', 'lead without a Lease; only where no other replica can run')
  .action(async (_, command: Command) => {
    (await import('node:v8')).setFlagsFromString(V8_FLAGS.join(' '));
    const { loadOnCluster } = await import('../platform/load.ts');
    const { runReplica } = await import('../controller/replica.ts');
    await runReplica(await loadOnCluster(command.optsWithGlobals()), command.optsWithGlobals());
  });

const DOCTOR = `
Examples:
  berth doctor
  berth doctor payments/checkout-dev

It only reads. Exits with 1 if it finds a problem, and 2 if it could not run.`;

const doctor = define('doctor', ALL, DOCTOR)
  .description('Say why the install or a request is stuck, and the fix')
  .argument('[request]', 'one request, as [KIND/][TEAM/]NAME (default: all, or those of the team in -n)')
  .addOption(outputOption(['text', 'json']))
  .action(async (request: string | undefined, _, command) =>
    (await import('./run/doctor.ts')).runDoctor(request, command.optsWithGlobals()),
  );

const RELEASE = `
The namespace must be retained: delete its request with deletionPolicy: Retain first.
Its guardrails are deleted, and Berth's marks and record are removed. Its data and its
Pod Security labels stay. It takes a cluster administrator.`;

const release = define('release', CLUSTER, RELEASE)
  .description('Hand a retained namespace back, unfenced')
  .argument('<namespace>', 'the namespace that Berth is to forget')
  .option('--dry-run', 'say what would be done, and change nothing')
  .addOption(outputOption(['text', 'json']))
  .action(async (namespace: string, _, command) =>
    (await import('./run/release.ts')).runRelease(namespace, command.optsWithGlobals()),
  );

const REVIEW = `
Examples:
  berth review -o html > review.html
  berth review --team payments --since 90d -o csv --section revocations
  berth review --user leaver@example.com --audit-log audit.log --fail-on high
  berth review --against last-week.json --fail-on high

--fail-on takes concerns, or a severity for all of at least that severity:
${SEVERITIES.map((severity) => `  ${severity.padEnd(8)}${wrap(concernsOf(severity), 68).join(`\n${' '.repeat(10)}`)}`).join('\n')}

It needs the ClusterRole berth:reviewer. Exits with 1 if --fail-on finds
something, and 2 if it could not run.`;

const review = define('review', [...CLUSTER, 'namespace'], REVIEW)
  .description('Report access, field ownership, findings and revocations')
  .option('--team <name>', 'one team (the same as -n)')
  .option('--request <name>', 'one request, as NAME or TEAM/NAME')
  .option('--since <time>', 'the start of the period: a date, a time, or an age such as 30d')
  .option('--until <time>', 'the end of the period')
  .option('--user <name>', 'one person: where they can get in, and the Secrets they could have read', repeatable)
  .option('--group <name>', "a group, or one of the person's groups; repeat it for each", repeatable)
  .option(
    '--audit-log <file>',
    "with --user: the API server's audit log, or -, for their groups and what they did (repeatable)",
    repeatable,
  )
  .option('--against <file>', 'an earlier report in JSON: show what has changed, and evidence that is gone')
  .option('--at <time>', 'show who held what at this moment')
  .addOption(new Option('--section <name>', 'one section, in full (default for csv: access)').choices(SECTIONS))
  .option('--fail-on <concerns>', 'exit with 1 if any of these is found, separated by commas', repeatable)
  .addOption(outputOption(['table', 'text', 'json', 'csv', 'policyreport', 'html']))
  .action(async (_, command) => (await import('./run/review.ts')).review(command.optsWithGlobals()));

const IMPORT = `
Examples:
  berth import payments-api payments-batch > teams/payments/imported.yaml
  berth import legacy-shop -n storefront --tier production

It only reads. Comments in the draft say what needs a decision, and give the
command by which an administrator consents to the adoption. A field that would
open or shrink something is drafted as UNDECIDED, which berth check and the
cluster refuse until you have chosen.`;

const importing = define('import', ALL, IMPORT)
  .description('Draft requests for existing namespaces')
  .argument('<namespace...>', 'the namespaces to adopt (-n names their team, where their names do not)')
  .option('--tier <tier>', "one of the platform's tiers (default: by the namespace's labels and name)")
  .addOption(outputOption(['yaml', 'json']))
  .action(async (namespaces: string[], _, command) =>
    (await import('./run/import.ts')).runImport(namespaces, command.optsWithGlobals()),
  );

export const program = new Command('berth')
  .description('Self-service environments for Kubernetes, with a policy engine and proof that access was removed.')
  .version(manifest.version)
  .option('--platform <file>', 'the platform (default: ./berth.config.ts, else the built-in one)')
  .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, else ~/.kube/config)')
  .option('--cluster <name>', "one of the platform's clusters; a cluster that has Berth knows its own")
  .option('--context <name>', "the kubeconfig's context; review, plan and doctor take several", repeatable)
  .option('-n, --namespace <team>', "the team's namespace")
  .hook('preAction', (root, command) => {
    const contexts = [...new Set<string>(root.opts().context)];
    if (contexts.length > 1 && ![review, plan, doctor].includes(command))
      command.error(`error: berth ${command.name()} takes one --context. Run it for each.`);
    root.setOptionValue('contexts', contexts).setOptionValue('context', contexts[0]);
  })
  .exitOverride();

const GROUPS = {
  'For app teams:': [check, render, plan, dev],
  'For platform engineers:': [init, generate, manifests, controller, doctor, importing, release],
  'For security:': [review, test],
};
for (const [heading, commands] of Object.entries(GROUPS)) {
  for (const command of commands) program.addCommand(command.helpGroup(heading));
}

function failures(text: string, earlier: string[] = []): string[] {
  const named = text.split(',').map((name) => name.trim());
  if (!named.every((name) => Object.hasOwn(FAILURES, name))) throw new InvalidArgumentError(`Choose from ${KINDS}.`);
  return [...earlier, ...named];
}

function seconds(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds above 0, such as 300.');
}

function image(text: string): string {
  if (/^[a-z\d][\w.:/@-]*$/i.test(text)) return text;
  throw new InvalidArgumentError('Name an image, such as registry.example.com/berth:1.0.0.');
}

function replicas(text: string): number {
  if (/^\d{1,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number below 100.');
}

function address(text: string): Address {
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError('Write HOST:PORT, such as 127.0.0.1:8080 or :8080.');
  }
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

function leaseSeconds(text: string): number {
  const seconds = Number(/^(\d+)s?$/.exec(text)?.[1]);
  if (!(seconds >= 2 && seconds <= 3600)) throw new InvalidArgumentError('Give whole seconds, from 2 to 3600.');
  return seconds;
}
