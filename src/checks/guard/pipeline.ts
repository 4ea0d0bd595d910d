/**
 * Queues the shadow runs of kernels that have been quiet, with as little work around them as is safe.
 * Nothing here waits: answers are read later, and a surprise among them has its stretch repeated.
 */
import type { Side } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import {
  type Answer,
  type KernelRun,
  OutOfMemory,
  sourceSpanOf,
  spansOf,
  type Workbench,
} from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import type { Ledger, Lessons } from "../ledger.ts";
import {
  type GuardPlan,
  hasSlack,
  isFullyAligned,
  place,
  placeIn,
  type Placement,
} from "./plan.ts";
import { canReside, Residents } from "./residents.ts";
import { Shadow } from "./shadow.ts";

const AUDITS_TO_TRUST = 2;
const RUNS_BETWEEN_AUDITS = 64;

/** Any other event is taken to write anywhere, unless it says where. */
const WRITES_NOTHING = new Set<Event["op"]>([
  "allocateBlock",
  "freeBlock",
  "frame",
  "frameSource",
  "nothing",
  "pushRange",
  "popRange",
  "startRange",
  "endRange",
  "kernel",
  "kernelAttribute",
  "createEvent",
  "destroyEvent",
  "recordEvent",
  "waitEvent",
  "syncStream",
  "syncEvent",
  "syncContext",
  "readbackResult",
]);

/**
 * Whether a kernel's shadow runs give the real launch's results. They do not if it is
 * nondeterministic or stores addresses, and then its copies must not stay.
 */
interface Audits {
  runs: number;
  passed: number;
  hasFailed: boolean;
}

export interface Queued {
  shadow: Shadow;
  /** Whether the module's variables hold a pointer, or have changed. Empty if they were restored. */
  variables: { scans: Answer[]; changes: Answer[] };
  /** Call it once the answers are in. */
  learn(): void;
}

export class Pipeline {
  readonly #residents = new Residents();
  readonly #audits = new Map<number, Audits>();
  readonly #benches = new Set<Workbench>();

  /** `placed` gives replay's addresses for a recorded range. */
  constructor(
    private readonly ledger: Ledger,
    private readonly sides: Side[],
    private readonly placed: (range: Range) => Range,
  ) {}

  /** Call it before each event that is not a launch. */
  event(event: Event): void {
    if (event.status !== 0 || WRITES_NOTHING.has(event.op)) return;
    if (event.op === "free" && event.stream !== 0n) return;
    const written = event.op === "upload" || event.op === "copy" || event.op === "fill"
      ? spansOf(event).written
      // The host acts on what it has read, so later runs must see the very same bytes.
      : event.op === "readback"
      ? sourceSpanOf(event)
      : event.op === "allocate"
      ? event
      : undefined;
    this.expectWrites(written && this.placed(written));
  }

  /** Call it before any work that does not go through `queue`. By default it may write anywhere. */
  expectWrites(range?: Range): void {
    for (const bench of this.#benches) bench.jobs.submit();
    if (range) this.#residents.spoil(range);
    else this.#residents.forgetAll();
  }

  /** Queues the shadow runs and the real launch, or nothing if there is not enough memory. */
  queue(
    bench: Workbench,
    run: KernelRun,
    plan: GuardPlan,
    lessons: Lessons,
    execute: () => void,
  ): Queued | undefined {
    if (!this.#benches.has(bench)) {
      this.#benches.add(bench);
      bench.onRelease = () => this.#residents.forgetAll();
    }
    const audits = this.#auditsOf(run);
    const needsBoth = hasSlack(plan, this.sides);
    const mayStay = this.ledger.residents !== "barred" && !audits.hasFailed &&
      !lessons.isNondeterministic &&
      plan.kept.length === 0 && !bench.hasAliases &&
      plan.units.some((unit) => canReside(unit, plan)) && (needsBoth || isMoveUnseen(plan));
    const isAudited = mayStay &&
      (audits.passed < AUDITS_TO_TRUST || ++audits.runs % RUNS_BETWEEN_AUDITS === 0);

    let shadow: Shadow;
    const variables: Queued["variables"] = { scans: [], changes: [] };
    try {
      // Results that are compared must come from equal inputs, beyond doubt.
      const placements = this.#place(bench, plan, !isAudited && !needsBoth);
      const watch = lessons.writesVariables ? undefined : bench.variables.watch(run);
      const kept = watch ? plan.kept : [...plan.variables, ...plan.kept];
      shadow = new Shadow(bench, run, plan, this.sides, kept, placements);
      const [first, ...others] = shadow.layouts;
      shadow.launch(first);
      // At once, since a second change could undo the first.
      if (watch) Object.assign(variables, { scans: watch.scans, changes: watch.changes() });
      for (const layout of others) shadow.launch(layout);
      shadow.inspect();
    } catch (error) {
      if (error instanceof OutOfMemory) return undefined;
      throw error;
    }
    execute();

    if (mayStay && !isAudited) this.#residents.keep(bench, plan, shadow.placements);
    else {
      for (const { range } of plan.units) this.#residents.forget(range);
      for (const range of plan.kept) this.#residents.forget(range);
    }
    const differences = isAudited ? audit(bench, plan, shadow) : undefined;
    const learn = (): void => {
      if (differences?.some((answer) => answer.hit)) {
        if (audits.passed >= AUDITS_TO_TRUST) this.#residents.forgetAll();
        audits.hasFailed = true;
      } else if (differences) audits.passed++;
    };
    return { shadow, variables, learn };
  }

  #place(bench: Workbench, plan: GuardPlan, mayReuse: boolean): Placement[] {
    bench.clear();
    this.#residents.makeRoom(plan);
    for (const { range } of mayReuse ? [] : plan.units) this.#residents.forget(range);
    return plan.units.map((unit) => {
      const found = canReside(unit, plan) && this.#residents.find(bench, unit.range);
      if (found) this.ledger.residents = "used";
      return found ? placeIn(found.slot, plan, unit, found.stale) : place(bench, plan, unit);
    });
  }

  #auditsOf({ kernel }: KernelRun): Audits {
    let audits = this.#audits.get(kernel.id);
    if (!audits) this.#audits.set(kernel.id, audits = { runs: 0, passed: 0, hasFailed: false });
    return audits;
  }
}

/** Some kernels choose their order of summation by a block's alignment. */
function isMoveUnseen(plan: GuardPlan): boolean {
  return plan.units.every(({ range }) => isFullyAligned(range));
}

/** Looks for what the real launch has left that its shadow runs have not, and for pointers. */
function audit({ jobs }: Workbench, plan: GuardPlan, shadow: Shadow): Answer[] {
  const answers = shadow.placements.filter(({ unit }) => canReside(unit, plan)).flatMap((
    { unit: { range }, at },
  ) => [
    jobs.scan(range.address, range.bytes),
    ...shadow.layouts.map((layout) => jobs.compare(range.address, at[layout], range.bytes)),
  ]);
  jobs.submit();
  return answers;
}
