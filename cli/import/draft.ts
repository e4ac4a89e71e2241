import { API_VERSION } from '../../apis/kind.ts';
import { ANNOTATIONS, type Owner } from '../../apis/marks.ts';
import type { KubeObject } from '../../apis/object.ts';
import { formatPath } from '../../apis/path.ts';
import type { Request, Tier } from '../../apis/request.ts';
import { isA, NAMESPACES } from '../../apis/resources.ts';
import { TEAMS } from '../../apis/team.ts';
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
import { draftSize } from './size.ts';
import type { Survey } from './survey.ts';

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
  readonly tier: Tier;
}

const ANYONE = [{ user: '*' }, { group: '*' }, { serviceAccount: '*' }];

/** Drafts a request by asking the engine what each choice would come to, had the administrator already consented. */
export function draft({ fleet, composition, owner, tier }: Adoption, survey: Survey): Draft {
  const { kind, team, name } = owner;
  const { metadata } = survey.namespace;
  const namespace = metadata.name;
  const annotations = { [ANNOTATIONS.adopt]: `${team}/${name}` };
  fleet.put({ ...survey.namespace, metadata: { ...metadata, annotations } });
  const teamDecisions = standInForTeam(fleet, team);

  const base = { namespace, application: metadata.labels?.['app.kubernetes.io/part-of'] || undefined, tier };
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

  const sizes = (composition.api.spec.properties?.size?.enum ?? []).map(String);
  const size = draftSize(survey, new Map(sizes.map((one) => [one, objectsOf({ size: one })])));
  const access = draftAccess(survey, composition.roles, objector(fleet, requestWith));
  const network = draftNetwork(survey);
  const spec = { size: size.value, access: access.value.length > 0 ? access.value : undefined, network: network.value };
  const labels = objectsOf(spec).find((object) => isA(NAMESPACES, object))?.metadata.labels ?? {};
  return {
    namespace,
    request: requestWith(spec),
    decisions: [
      ...teamDecisions,
      ...judge(fleet, namespace, requestWith(spec)),
      ...network.decisions,
      ...size.decisions,
      ...labelDecisions(survey.namespace, labels),
      ...access.decisions,
    ],
    consent: `kubectl annotate --overwrite namespace ${namespace} ${ANNOTATIONS.adopt}=${team}/${name}`,
  };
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
