import { ANNOTATIONS, type Owner } from '../apis/marks.ts';
import type { KubeObject } from '../apis/object.ts';
import { formatPath } from '../apis/path.ts';
import { POD_SECURITY_ENFORCE } from '../apis/pod-security.ts';
import type { Request } from '../apis/request.ts';
import { isA, NAMESPACES } from '../apis/resources.ts';
import { describeSubject } from '../apis/subject.ts';
import { TEAMS } from '../apis/team.ts';
import type { NamedTier } from '../apis/tiers.ts';
import { UNDECIDED } from '../apis/undecided.ts';
import type { Composition } from '../compositions/define-composition.ts';
import { effectiveGrants } from '../engine/access/grants.ts';
import { evaluate } from '../engine/evaluate.ts';
import type { Fleet } from '../engine/fleet.ts';
import { inputsOf } from '../engine/inputs.ts';
import { compositionFor } from '../engine/platform.ts';
import { namespaceOf } from '../engine/render/acceptance.ts';
import { render } from '../engine/render/render.ts';
import { describeFinding, isDenial } from '../engine/rules/findings.ts';
import { UsageError } from '../output/errors.ts';
import { type Reading, readFleet } from '../plan/read.ts';
import { draftAccess, type Objector } from './access.ts';
import { adoptable, adopterOf, obstacleDecisions } from './claim.ts';
import { draftPodSecurity, draftTier, labelDecisions } from './labels.ts';
import { draftNetwork } from './network.ts';
import { draftSize } from './size.ts';
import { type Decision, decisionsOn, type Survey, survey, surveyCluster } from './survey.ts';

export interface Draft {
  readonly namespace: string;
  readonly request: Request;
  readonly decisions: readonly Decision[];
  /** The command by which an administrator lets the request adopt the namespace. */
  readonly consent: string;
}

export interface Adoption {
  /** Each draft is added to the fleet, so that it counts against the budget when the next one is evaluated. */
  readonly fleet: Fleet;
  readonly composition: Composition;
  readonly owner: Owner;
  /** Without it, the namespace's labels and name decide. */
  readonly tier?: NamedTier;
}

const ANYONE = [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }];

/** Drafts a request by evaluating each choice with the engine, as if the administrator had already consented. */
function draft({ fleet, composition, owner, tier: chosen }: Adoption, survey: Survey): Draft {
  const { kind, team, name } = owner;
  const { metadata } = survey.namespace;
  const namespace = metadata.name;
  const annotations = { [ANNOTATIONS.adopt]: `${team}/${name}` };
  fleet.put({ ...survey.namespace, metadata: { ...metadata, annotations, ownerReferences: undefined } });
  const teamDecisions = assumeTeam(fleet, team);

  const tier = draftTier(survey.namespace, fleet.platform.tiers, chosen);
  const application = metadata.labels?.['app.kubernetes.io/part-of'] || undefined;
  const header = { apiVersion: composition.api.apiVersion, kind, metadata: { name, namespace: team } };
  // Validation fills in defaults and freezes a spec, so each evaluation gets its own copy.
  const requestWith = (spec: object): Request =>
    JSON.parse(JSON.stringify({ ...header, spec: { namespace, application, tier: tier.value.name, ...spec } }));
  const objectsOf = (spec: object): KubeObject[] => {
    const rendered = render(inputsOf(fleet.platform, requestWith(spec), fleet));
    return rendered.type === 'rendered' ? rendered.children.map(({ object }) => object) : [];
  };

  const fields = composition.api.spec.properties ?? {};
  const sizes = (fields.size?.enum ?? []).map(String);
  const size = draftSize(survey, new Map(sizes.map((one) => [one, objectsOf({ size: one })])));
  const access = draftAccess(survey, composition.roles, objector(fleet, requestWith));
  const plain = objectsOf({ size: size.value });
  const labels = plain.find((object) => isA(NAMESPACES, object))?.metadata.labels ?? {};
  const network = draftNetwork(survey, plain);
  const podSecurity = draftPodSecurity(survey, labels[POD_SECURITY_ENFORCE], 'podSecurity' in fields);
  const spec = {
    size: size.value,
    podSecurity: podSecurity.value,
    access: access.value.length > 0 ? access.value : undefined,
    network: network.value,
  };
  const decisions = [
    ...teamDecisions,
    // The names that Berth uses include those that it renders only once a request has peers.
    ...obstacleDecisions(survey, [...plain, ...objectsOf({ ...spec, network: { allowTo: [{ peer: 'anywhere' }] } })]),
    ...tier.decisions,
    ...requiredDecisions(composition),
    ...judge(fleet, namespace, requestWith(spec)),
    ...network.decisions,
    ...size.decisions,
    ...podSecurity.decisions,
    ...labelDecisions(survey.namespace, labels),
    ...standingDecisions(composition, tier.value),
    ...access.decisions,
  ];
  return {
    namespace,
    request: requestWith(withUndecided(spec, decisions)),
    decisions,
    consent: `kubectl annotate --overwrite namespace ${namespace} ${ANNOTATIONS.adopt}=${team}/${name}`,
  };
}

/** Writes UNDECIDED, which no schema accepts, into each field that a person has to choose. */
function withUndecided(spec: { readonly network?: object }, decisions: readonly Decision[]): object {
  const fieldsUnder = (parent: string, value: unknown): object =>
    Object.fromEntries(
      decisions
        .map(({ undecided = '' }) => undecided.split('.'))
        .filter((path) => path.at(-2) === parent)
        .map((path) => [path.at(-1), value]),
    );
  const network = { ...spec.network, ...fieldsUnder('network', [{ peer: UNDECIDED }]) };
  return { ...spec, ...fieldsUnder('spec', UNDECIDED), network: Object.keys(network).length > 0 ? network : undefined };
}

/** A field that the platform has added, and that nothing in the namespace can tell. */
function requiredDecisions({ api: { spec } }: Composition): Decision[] {
  return (spec.required ?? [])
    .filter((field) => spec.properties?.[field]?.default === undefined)
    .map((field) => ({
      topic: 'policy',
      undecided: `spec.${field}`,
      message: `The platform requires it. ${spec.properties?.[field]?.description ?? ''}`.trim(),
    }));
}

function standingDecisions({ standingAccess }: Composition, { name, like }: NamedTier): Decision[] {
  return standingAccess
    .filter(({ tiers }) => tiers?.some((each) => each === name || each === like) ?? true)
    .map((grant) => ({ topic: 'access', message: `The platform ADDS ${describeSubject(grant)} as ${grant.role}.` }));
}

function assumeTeam(fleet: Fleet, name: string): Decision[] {
  if (fleet.team(name)?.metadata.uid) return [];
  fleet.put({ apiVersion: TEAMS.apiVersion, kind: TEAMS.kind, metadata: { name }, spec: { members: ANYONE } });
  return [{ topic: 'team', message: `There is no Team ${name} yet. File one whose members cover the subjects below.` }];
}

function objector(fleet: Fleet, requestWith: (spec: object) => Request): Objector {
  return (entry) => {
    const inputs = inputsOf(fleet.platform, requestWith({ access: [entry] }), fleet);
    const violation = inputs.violations.find(({ path }) => path[1] === 'access');
    if (violation) return `Its ${formatPath(violation.path.slice(3))} ${violation.message}.`;
    const { grants, findings } = effectiveGrants(inputs);
    const denial = findings.find(isDenial);
    if (denial) return `${denial.message} ${denial.remedy}`;
    const withheld = grants.find(({ standing }) => !standing)?.withheld;
    return withheld && `The Lockout ${withheld.by} names it.`;
  };
}

/** Evaluates the draft, adds it to the fleet, and returns its refusal and findings. */
function judge(fleet: Fleet, namespace: string, request: Request): Decision[] {
  const { verdict, findings } = evaluate(fleet.platform, request, fleet);
  fleet.put(request);
  if (verdict.type === 'accepted') fleet.put(namespaceOf(namespace, verdict.record));
  const refusal = verdict.type === 'refused' && verdict.problem.reason !== 'PolicyDenied' && verdict.problem.message;
  const messages = findings
    .filter(({ severity }) => severity !== 'waived')
    .map((finding) => `${isDenial(finding) ? 'Denied' : 'Warned about'} by ${describeFinding(finding)}`);
  return decisionsOn('policy', [refusal, ...messages]);
}

const KIND = 'Environment';

export async function draftAll(
  reading: Reading,
  names: readonly string[],
  options: { namespace?: string; tier?: string },
): Promise<Draft[]> {
  const composition = compositionFor(reading.platform, KIND);
  if (!composition?.api.spec.properties?.namespace) {
    throw new UsageError(`This platform has no ${KIND} that can adopt a namespace, so there is nothing to draft.`);
  }
  const { tiers } = reading.platform;
  const tier = tiers.find(({ name }) => name === options.tier);
  if (options.tier !== undefined && !tier)
    throw new UsageError(
      `This platform has no tier ${options.tier}. Pass one of ${tiers.map(({ name }) => name).join(', ')} to --tier.`,
    );
  const fleet = await readFleet(reading, Date.now());
  // `kubectl get namespaces -o name` prints them with their kind.
  const distinct = new Set(names.map((name) => name.replace(/^namespace\//, '')));
  const namespaces = [...distinct].map((name) => adoptable(fleet, name));
  const cluster = await surveyCluster(reading);
  const drafts: Draft[] = [];
  for (const namespace of namespaces) {
    const owner = adopterOf(fleet, KIND, namespace, options.namespace);
    const found = await survey(reading, namespace, cluster);
    drafts.push(draft({ fleet, composition, owner, tier }, found));
  }
  return drafts;
}
