/**
 * Shadow runs. The launch runs on copies of its blocks, once with each copy's end against unmapped
 * memory and once with its start, and the results are thrown away. The real launch comes afterwards,
 * untouched, so nothing that the guard does can reach later events.
 */
import type { Reference, Side } from "../../model/mod.ts";
import {
  type Answer,
  type KernelRun,
  type ReplayRange,
  Trial,
  type TrialContext,
} from "../../replay/mod.ts";
import {
  type GuardedBlock,
  type GuardPlan,
  hasSlack,
  patched,
  place,
  type Placement,
} from "./plan.ts";

export const SIDES: Side[] = ["after", "before"];

/** The slack at one end of a copy. */
export function slackOf({ unit, at, slack }: Placement, layout: Side, end: Side): ReplayRange {
  return {
    address: end === "after" ? at[layout] + unit.range.bytes : at[layout] - slack.before,
    bytes: slack[end],
  };
}

/** Tells a variation from every other of its run. */
export function variationName(
  layout: string,
  plan: GuardPlan,
  units: GuardedBlock[],
  invalidated: Reference[],
): string {
  const offsets = (words: Reference[]): string => words.map((word) => word.offset).join();
  const groups = units.map((unit) =>
    `${unit.block.address}+${unit.block.bytes}:${offsets(unit.words)}`
  );
  return [layout, plan.alignment, plan.canaries.after, groups.join(";"), offsets(invalidated)].join(
    "/",
  );
}

export class Shadow {
  /** The layouts to run, in order. */
  readonly layouts: Side[];
  /** Scans of the blocks for pointers, through which a run would reach memory that is not saved. */
  readonly scans: Answer[];
  readonly canaries: { unit: GuardedBlock; side: Side; answer: Answer }[] = [];
  /** Comparisons of the two layouts' results, which differ if a run has read its slack. */
  readonly comparisons: Answer[] = [];
  readonly changes: Answer[] = [];
  readonly #trial: Trial;
  readonly hasSlack: boolean;
  /** What the first layout left in the memory that is not moved. */
  readonly #firstResults: number[];

  /** Queues the copying. `kept` is saved, and restored after each run. */
  constructor(
    private readonly context: TrialContext,
    private readonly run: KernelRun,
    private readonly plan: GuardPlan,
    private readonly sides: Side[],
    kept: ReplayRange[],
    readonly placements: Placement[] = plan.units.map((unit) => place(context, plan, unit)),
  ) {
    this.hasSlack = hasSlack(plan, sides);
    this.layouts = plan.units.length === 0 ? ["after"] : this.hasSlack ? SIDES : sides;
    this.#trial = new Trial(context, run, kept);
    this.#firstResults = this.hasSlack ? kept.map((range) => context.scratch.take(range)) : [];
    this.scans = [...this.#trial.scans];
    for (const placement of placements) {
      const { unit, at, missing } = placement;
      // A copy that has stayed holds a slot's address wherever a kernel has stored a pointer.
      if (missing?.bytes !== unit.range.bytes) {
        this.scans.push(context.jobs.scan(unit.range.address, unit.range.bytes));
      }
      if (!missing) continue;
      const offset = missing.address - unit.range.address;
      const [first, second] = this.layouts.slice(0, plan.copiesInSlot)
        .map((layout) => at[layout] + offset);
      this.scans.push(context.jobs.scan(missing.address, missing.bytes, first, second));
      if (!this.hasSlack) continue;
      this.#forEachCanary(
        placement,
        ({ address, bytes }, pattern) => context.jobs.fill(address, bytes, pattern),
      );
    }
  }

  /** Also compares the `watched` ones among the kept ranges with how they were. */
  launch(layout: Side, watched: ReplayRange[] = []): void {
    if (this.plan.copiesInSlot === 1 && layout !== this.layouts[0]) {
      for (const { unit: { range }, at } of this.placements) {
        this.context.jobs.copy(range.address, at[layout], range.bytes);
      }
    }
    const moves = this.placements.map(({ unit, at }) => ({
      words: unit.words,
      from: unit.block,
      to: at[layout],
    }));
    this.#trial.launch(patched(this.run, moves, this.plan.invalidated));
    for (const range of watched) this.changes.push(this.#trial.compareWithSaved(range));
    const { kept } = this.#trial;
    if (this.hasSlack && layout === this.layouts[0]) this.#trial.snapshot(kept, this.#firstResults);
    else if (this.hasSlack) {
      const { jobs } = this.context;
      this.comparisons.push(
        ...kept.map(({ address, bytes }, index) =>
          jobs.compare(address, this.#firstResults[index], bytes)
        ),
      );
    }
    this.#trial.restore();
  }

  /** Queues the questions. Their answers come with the next `collect`. */
  inspect(): void {
    const { jobs } = this.context;
    if (!this.hasSlack) return jobs.submit();
    for (const placement of this.placements) {
      const { unit, at } = placement;
      this.comparisons.push(jobs.compare(at.after, at.before, unit.range.bytes));
      this.#forEachCanary(placement, ({ address, bytes }, pattern, side) => {
        this.canaries.push({
          unit,
          side,
          answer: jobs.compareWithPattern(address, bytes, pattern),
        });
      });
    }
    jobs.submit();
  }

  /** Each end has its canary in both layouts, so a write of one canary's value shows in the other. */
  #forEachCanary(
    placement: Placement,
    visit: (slack: ReplayRange, pattern: number, side: Side) => void,
  ): void {
    for (const side of this.sides) {
      if (placement.slack[side] === 0) continue;
      for (const layout of SIDES) {
        visit(slackOf(placement, layout, side), this.plan.canaries[layout], side);
      }
    }
  }
}
