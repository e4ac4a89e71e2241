import { API_VERSION } from '../../apis/kind.ts';
import { ANNOTATIONS, type Owner } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import { POD_SECURITY_ENFORCE } from '../../apis/pod-security.ts';
import type { Request, Tier } from '../../apis/request.ts';
import { isA, NAMESPACES } from '../../apis/resources.ts';
import { describeSubject } from '../../apis/subject.ts';
import { TEAMS } from '../../apis/team.ts';
import { UNDECIDED } from '../../apis/undecided.ts';
import type { Composition } from '../../compositions/define-composition.ts';
import { namespaceOf } from '../../engine/acceptance.ts';
import { evaluate } from '../../engine/evaluate.ts';
import { effectiveGrants } from '../../engine/grants.ts';
import { render } from '../../engine/render.ts';
import { situate } from '../../engine/situation.ts';
import { describeFinding, isDenial } from '../../policies/findings.ts';
import type { Fleet } from '../fleet/fleet.ts';
import { draftAccess, type Objector } from './access.ts';
import type { Decision } from './decision.ts';
import { labelDecisions } from './labels.ts';
import { draftNetwork } from './network.ts';
import { obstacleDecisions } from './obstacles.ts';
import { draftPodSecurity } from './pod-security.ts';
import { draftSize } from './size.ts';
import type { Survey } from './survey.ts';
import { draftTier } from './tier.ts';

export interface Draft {
  readonly namespace: string;
  readonly request: Request;
  readonly decisions: readonly Decision[];
  /** The command by which an administrator lets the request adopt the namespace. */
  readonly consent: string;
}

export interface Adoption {
  /** Each draft is added to it, so that the next one is judged with less of the budget left. */
  readonly fleet: Fleet;
  readonly composition: Composition;
  readonly owner: Owner;
  /** Without it, the namespace's labels and name decide. */
  readonly tier?: Tier;
}

const ANYONE = [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }];

/** Drafts a request by asking the engine what each choice would come to, had the administrator already consented. */
export function draft({ fleet, composition, owner, tier: chosen }: Adoption, survey: Survey): Draft {
  const { kind, team, name } = owner;
  const { metadata } = survey.namespace;
  const namespace = metadata.name;
  const annotations = { [ANNOTATIONS.adopt]: `${team}/${name}` };
  fleet.put({ ...survey.namespace, metadata: { ...metadata, annotations, ownerReferences: undefined } });
  const teamDecisions = standInForTeam(fleet, team);

  const tier = draftTier(survey.namespace, chosen);
  const base = {
    namespace,
    application: metadata.labels?.['app.kubernetes.io/part-of'] || undefined,
    tier: tier.value,
  };
  // Validation fills in defaults and freezes a spec, so each question gets a copy.
  const requestWith = (spec: object): Request =>
    JSON.parse(
      JSON.stringify({
        apiVersion: API_VERSION,
        kind,
        metadata: { name, namespace: team },
        spec: { ...base, ...spec },
      }),
    );
  const objectsOf = (spec: object): KubeObject[] => {
    const rendered = render(situate(fleet.platform, requestWith(spec), fleet));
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

/** Puts a value that no schema takes into each field that a person has to choose. */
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

function standingDecisions({ standingAccess }: Composition, tier: Tier): Decision[] {
  return standingAccess
    .filter(({ tiers }) => tiers?.includes(tier) ?? true)
    .map((grant) => ({ topic: 'access', message: `The platform ADDS ${describeSubject(grant)} as ${grant.role}.` }));
}

function standInForTeam(fleet: Fleet, name: string): Decision[] {
  if (fleet.team(name)?.metadata.uid) return [];
  fleet.put({ apiVersion: TEAMS.apiVersion, kind: TEAMS.kind, metadata: { name }, spec: { members: ANYONE } });
  return [{ topic: 'team', message: `There is no Team ${name} yet. File one whose members cover the subjects below.` }];
}

function objector(fleet: Fleet, requestWith: (spec: object) => Request): Objector {
  return (entry) => {
    const situation = situate(fleet.platform, requestWith({ access: [entry] }), fleet);
    const violation = situation.violations.find(({ path }) => path[1] === 'access');
    if (violation) return `Its ${formatPath(violation.path.slice(3))} ${violation.message}.`;
    const { grants, findings } = effectiveGrants(situation);
    const denial = findings.find(isDenial);
    if (denial) return `${denial.message} ${denial.remedy}`;
    const withheld = grants.find(({ standing }) => !standing)?.withheld;
    return withheld && `The Lockout ${withheld.by} names it.`;
  };
}

/** What would still be refused or warned about. */
function judge(fleet: Fleet, namespace: string, request: Request): Decision[] {
  const { verdict, findings } = evaluate(fleet.platform, request, fleet);
  fleet.put(request);
  if (verdict.type === 'accepted') fleet.put(namespaceOf(namespace, verdict.record));
  const refusal = verdict.type === 'refused' && verdict.problem.reason !== 'PolicyDenied' && verdict.problem.message;
  const messages = findings
    .filter(({ severity }) => severity !== 'waived')
    .map((finding) => `${isDenial(finding) ? 'Denied' : 'Warned about'} by ${describeFinding(finding)}`);
  return [...(refusal ? [refusal] : []), ...messages].map((message) => ({ topic: 'policy', message }));
}
