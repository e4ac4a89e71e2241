import { Counter, Gauge, Histogram, Registry } from '@prometheus-io/client';
import { PRIORITIES, type Priority, type Queue } from './queue.ts';

const RESULTS = ['success', 'requeue_after', 'requeue', 'error'] as const;
const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300];

/** The events that a loop reports. Times are in milliseconds. */
export interface LoopMetrics {
  added(priority: Priority, detectMs: number | undefined): void;
  started(priority: Priority, queuedMs: number): void;
  finished(priority: Priority, result: (typeof RESULTS)[number], totalMs: number, verifyMs: number | undefined): void;
  retried(): void;
}

interface TrackedLoop {
  readonly name: string;
  readonly concurrency: number;
  readonly queue: Queue;
  readonly runningMs: number[];
}

interface TrackedCache {
  readonly resource: { readonly kind: string };
  readonly size: number;
  readonly silentMs: number;
}

type Labels = Record<string, string>;

/** The metrics that controller-runtime's dashboards expect, and the `berth_recovery_*` timings, on one registry. */
export class Metrics {
  readonly registry = new Registry();
  readonly #loops: TrackedLoop[] = [];
  readonly #caches: TrackedCache[] = [];

  readonly #reconciles = this.#counter(
    'controller_runtime_reconcile_total',
    'Reconciles, by result.',
    'controller',
    'result',
  );
  readonly #errors = this.#counter(
    'controller_runtime_reconcile_errors_total',
    'Reconciles that failed.',
    'controller',
  );
  readonly #reconcileTime = this.#histogram(
    'controller_runtime_reconcile_time_seconds',
    'Length of a reconcile.',
    'controller',
  );
  readonly #adds = this.#counter('workqueue_adds_total', 'Keys added to the queue.', 'name', 'controller');
  readonly #retries = this.#counter('workqueue_retries_total', 'Retries scheduled.', 'name', 'controller');
  readonly #waitTime = this.#histogram('workqueue_queue_duration_seconds', 'Wait for a worker.', 'name', 'controller');
  readonly #workTime = this.#histogram(
    'workqueue_work_duration_seconds',
    'Length of a reconcile.',
    'name',
    'controller',
  );
  readonly #calls = this.#counter('rest_client_requests_total', 'Calls to the API server.', 'code', 'method', 'host');
  readonly #leader = new Gauge({
    name: 'leader_election_master_status',
    help: '1 on the replica that leads, 0 on a standby.',
    labelNames: ['name'],
    registers: [this.registry],
  });

  readonly #detect = this.#ledger('detect', 'From a change to the controller seeing it.');
  readonly #queue = this.#ledger('queue', 'From seeing a change to the start of its reconcile.');
  readonly #act = this.#ledger('act', 'Time in a reconcile, less verifying.');
  readonly #verify = this.#ledger('verify', 'Time asking the API server whether removed access is gone.');

  constructor() {
    const byLoop = (value: (loop: TrackedLoop) => number) => () =>
      this.#loops.map((loop): [Labels, number] => [{ name: loop.name, controller: loop.name }, value(loop)]);
    const byController = (value: (loop: TrackedLoop) => number) => () =>
      this.#loops.map((loop): [Labels, number] => [{ controller: loop.name }, value(loop)]);
    const queueLabels = ['name', 'controller'];

    this.#gauge('workqueue_depth', 'Keys that wait for a worker.', [...queueLabels, 'priority'], () =>
      this.#loops.flatMap(({ name, queue }) =>
        PRIORITIES.map((priority): [Labels, number] => [{ name, controller: name, priority }, queue.depth(priority)]),
      ),
    );
    const longest = byLoop(({ runningMs }) => Math.max(0, ...runningMs) / 1000);
    this.#gauge(
      'workqueue_longest_running_processor_seconds',
      'Age of the oldest running reconcile.',
      queueLabels,
      longest,
    );
    const unfinished = byLoop(({ runningMs }) => runningMs.reduce((sum, ms) => sum + ms, 0) / 1000);
    this.#gauge('workqueue_unfinished_work_seconds', 'Summed age of the running reconciles.', queueLabels, unfinished);
    const active = byController(({ runningMs }) => runningMs.length);
    this.#gauge('controller_runtime_active_workers', 'Reconciles that are running.', ['controller'], active);
    const workers = byController(({ concurrency }) => concurrency);
    this.#gauge('controller_runtime_max_concurrent_reconciles', 'Workers.', ['controller'], workers);

    // A kind may have several caches.
    const byKind = (value: (caches: TrackedCache[]) => number) => () =>
      [...Map.groupBy(this.#caches, ({ resource }) => resource.kind)].map(([kind, caches]): [Labels, number] => [
        { kind },
        value(caches),
      ]);
    const objects = byKind((caches) => caches.reduce((sum, { size }) => sum + size, 0));
    this.#gauge('berth_cache_objects', 'Objects in the watch caches.', ['kind'], objects);
    const silence = byKind((caches) => Math.max(...caches.map(({ silentMs }) => silentMs)) / 1000);
    this.#gauge('berth_watch_silence_seconds', 'Time since a watch last proved to be working.', ['kind'], silence);
  }

  /** Fits KubeClient's `onResponse`. */
  readonly countCall = (method: string, code: number, host: string): void => {
    this.#calls.inc({ code: code === 0 ? '<error>' : code, method, host });
  };

  setLeading(lease: string, leading: boolean): void {
    this.#leader.set({ name: lease }, Number(leading));
  }

  trackCache(cache: TrackedCache): void {
    this.#caches.push(cache);
  }

  track(loop: TrackedLoop): LoopMetrics {
    this.#loops.push(loop);
    const controller = loop.name;
    const queue = { name: controller, controller };
    // A series that starts at zero lets rate() see its first increase.
    for (const result of RESULTS) this.#reconciles.inc({ controller, result }, 0);
    this.#errors.inc({ controller }, 0);
    this.#retries.inc(queue, 0);
    for (const phase of [this.#detect, this.#queue, this.#act, this.#verify]) {
      for (const priority of PRIORITIES) phase.zero({ controller, priority });
    }
    return {
      added: (priority, detectMs) => {
        this.#adds.inc(queue);
        if (detectMs === undefined || !Number.isFinite(detectMs)) return;
        this.#detect.observe({ controller, priority }, Math.max(0, detectMs) / 1000);
      },
      started: (priority, queuedMs) => {
        this.#waitTime.observe(queue, queuedMs / 1000);
        this.#queue.observe({ controller, priority }, queuedMs / 1000);
      },
      finished: (priority, result, totalMs, verifyMs) => {
        this.#reconciles.inc({ controller, result });
        if (result === 'error') this.#errors.inc({ controller });
        this.#reconcileTime.observe({ controller }, totalMs / 1000);
        this.#workTime.observe(queue, totalMs / 1000);
        this.#act.observe({ controller, priority }, (totalMs - (verifyMs ?? 0)) / 1000);
        if (verifyMs !== undefined) this.#verify.observe({ controller, priority }, verifyMs / 1000);
      },
      retried: () => this.#retries.inc(queue),
    };
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter<string> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, ...labelNames: string[]): Histogram<string> {
    return new Histogram({ name, help, labelNames, buckets: SECONDS, registers: [this.registry] });
  }

  #ledger(phase: string, help: string): Histogram<string> {
    return this.#histogram(`berth_recovery_${phase}_seconds`, help, 'controller', 'priority');
  }

  /** A gauge that is read when scraped, and costs nothing in between. */
  #gauge(name: string, help: string, labelNames: string[], read: () => [Labels, number][]): void {
    const gauge: Gauge<string> = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        for (const [labels, value] of read()) gauge.set(labels, value);
      },
    });
  }
}
