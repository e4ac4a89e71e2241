import { ApiObject } from 'cdk8s';
import { LIMITS } from '../../apis/limits.ts';
import { isRecord } from '../../apis/object.ts';
import { refuseUnknownOptions } from '../../apis/platform-error.ts';
import { DEFAULT_TIER } from '../../apis/request.ts';
import { isA, SECRETS, typeOf } from '../../apis/resources.ts';
import type { RenderContext } from '../../compositions/define-composition.ts';
import { hintsOf } from '../../compositions/hints.ts';
import { isRefusal } from '../../compositions/refusal.ts';
import { attemptRender, deepFreeze, synchronous } from '../deadline.ts';
import type { Inputs } from '../inputs.ts';
import { type Child, childKey, type Refused } from './child.ts';
import { Observer } from './observed.ts';
import { describeTemplate, StandIns } from './secret-references.ts';
import { apiObjectsIn, RequestChart, type Synthesized, synthesize } from './synthesize.ts';

export interface Rendered {
  readonly type: 'rendered';
  readonly children: readonly Child[];
  readonly outputs: Readonly<Record<string, string>>;
  readonly standIns: StandIns;
  readonly seen: Observer['seen'];
}

/** Runs the request's composition. Whatever that code does, this returns. */
export function render(inputs: Inputs): Rendered | Refused {
  const standIns = new StandIns(inputs.owner.team, inputs.composition.platformSecrets);
  const observer = new Observer(inputs);
  const run = attemptRender(() => compose(inputs, standIns, observer));
  const { unread } = observer;
  if (unread)
    return {
      type: 'refused',
      unread,
      problem: { reason: 'Progressing', message: `Berth has yet to list ${typeOf(unread)}.` },
    };
  switch (run.type) {
    case 'returned':
      return run.value;
    case 'timed-out':
      return { ...failed(inputs, `ran for more than the limit of ${LIMITS.platformCodeMs} ms`), timedOut: true };
    case 'threw': {
      const { cause } = run;
      if (!isRefusal(cause) || standIns.occurIn(cause.message)) return { ...failed(inputs, 'threw an error'), cause };
      return {
        type: 'refused',
        path: cause.path,
        problem: { reason: 'Refused', message: `${cause.path}: ${cause.message}` },
      };
    }
  }
}

function failed({ request }: Inputs, what: string): Refused {
  const message = `The composition of ${request.kind} ${what}. Nothing was changed. Ask the platform team to run berth render on this request.`;
  return { type: 'refused', problem: { reason: 'CompositionFailed', message } };
}

function compose(inputs: Inputs, standIns: StandIns, { observed, seen }: Observer): Rendered | Refused {
  const chart = new RequestChart(inputs.namespace);
  const outside = new Map<ApiObject, Child['outside']>();
  const result = synchronous(
    inputs.composition.render(chart, { ...contextOf(inputs, chart, standIns, outside), observed }),
  );

  const count = apiObjectsIn(chart).length;
  if (count === 0) return failed(inputs, 'rendered nothing');
  if (count > LIMITS.renderedObjects) {
    return failed(inputs, `rendered ${count} objects, more than the limit of ${LIMITS.renderedObjects}`);
  }
  const clusterScoped = inputs.composition.createsElsewhere.filter(({ namespace }) => namespace === undefined);
  const children = synthesize(chart, clusterScoped).map((item) => {
    const child = toChild(item, standIns, outside.get(item.construct));
    return seen.size > 0 && seen.has(childKey(child.object)) ? { ...child, observed: true } : child;
  });
  if (JSON.stringify(children.map(({ object }) => object)).length > LIMITS.renderedBytes) {
    return failed(inputs, `rendered more than the limit of ${LIMITS.renderedBytes / 2 ** 20} MiB`);
  }
  const outputs = Object.entries(result?.outputs ?? {}).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return { type: 'rendered', children, outputs: Object.fromEntries(outputs), standIns, seen };
}

function contextOf(
  { request, owner, team, namespace, tier = DEFAULT_TIER, tierName = tier, cluster, composition }: Inputs,
  chart: RequestChart,
  { references: secrets }: StandIns,
  outside: Map<ApiObject, Child['outside']>,
): Omit<RenderContext<unknown>, 'observed'> {
  return {
    spec: request.spec,
    name: owner.name,
    team: { name: owner.team, labels: deepFreeze(team?.spec.labels ?? {}) },
    namespace,
    tier,
    tierName,
    cluster,
    secrets,
    provision(system, props) {
      refuseUnknownOptions('provision()', props, ['secretName', 'rotation', 'settings']);
      const { secretName, rotation, settings = {} } = props;
      if (!composition.outsideSystems.includes(system)) throw new Error(`Add ${system.name} to outsideSystems.`);
      const secret = new ApiObject(chart, `outside-${system.name}`, {
        apiVersion: SECRETS.apiVersion,
        kind: SECRETS.kind,
        metadata: { name: secretName },
        stringData: { password: secrets.generated({ rotation }) },
      });
      outside.set(secret, { system, settings });
    },
  };
}

function toChild({ construct, object, after }: Synthesized, standIns: StandIns, outside: Child['outside']): Child {
  const child = { object, after, outside, ...hintsOf(construct) };
  if (!isA(SECRETS, object) || !isRecord(object.stringData)) return child;
  const templates = standIns.templatesOf(object.stringData);
  const shown = Object.entries(templates).map(([key, template]) => [key, describeTemplate(template)]);
  return {
    ...child,
    templates,
    object: { ...object, stringData: { ...object.stringData, ...Object.fromEntries(shown) } },
  };
}
