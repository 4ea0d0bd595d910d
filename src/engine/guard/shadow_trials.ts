/** Trials on copies of a launch's blocks. Each ends with memory as it was before the launch. */
import { endOf, type Reference, type Side } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { type KernelRun, type ReplayRange, Trial, type TrialContext } from "../../replay/mod.ts";
import type { Attempts } from "../workers/attempts.ts";
import type { Fault } from "../workers/protocol.ts";
import {
  type GuardedBlock,
  type GuardPlan,
  NEIGHBOUR_BYTES,
  patched,
  place,
  type Placement,
} from "./plan.ts";
import { slackOf, variationName } from "./shadow.ts";
import {
  type ControlResult,
  outsideOf,
  type Suspect,
  type Trials,
  writesAround,
} from "./trials.ts";

/** Saved around each block, so that an overrun in place does not land twice. */
const MARGIN_BYTES = 64 << 10;
const REPEATS = 3;

export class ShadowTrials implements Trials {
  /** How long it takes to run the launch in place, and to copy its results. */
  readonly milliseconds: number;
  readonly #trial: Trial;
  /** The ranges that hold results, and those results when the launch runs in place. */
  readonly #results: ReplayRange[];
  readonly #baseline: number[];
  readonly #placements = new Map<GuardedBlock, Placement>();

  /** Runs the launch in place first. If that faults, the fault is the program's own. */
  constructor(
    private readonly context: TrialContext,
    private readonly run: KernelRun,
    private readonly plan: GuardPlan,
    kept: ReplayRange[],
    private readonly attempts: Attempts,
  ) {
    const blocks = plan.units.map((unit) => unit.range);
    this.#results = [
      ...blocks,
      ...kept.filter((range) => !blocks.some((it) => it.address === range.address)),
    ];
    const around = (address: number): ReplayRange[] =>
      context.locate({ address: address - MARGIN_BYTES, bytes: 2 * MARGIN_BYTES });
    const margins = [
      ...plan.units.flatMap(({ block }) => [block.address, endOf(block)]),
      ...plan.invalidated.map((word) => word.value),
    ].flatMap(around);
    this.#trial = new Trial(context, run, [...this.#results, ...margins]);
    this.#baseline = this.#results.map((range) => context.scratch.take(range));
    context.jobs.collect();
    const start = performance.now();
    attempts.asRecorded(() => this.#trial.launch());
    this.#trial.snapshot(this.#results, this.#baseline);
    this.#restore();
    this.milliseconds = performance.now() - start;
  }

  placementOf(unit: GuardedBlock): Placement {
    if (!this.#placements.has(unit)) {
      this.#placements.set(unit, place(this.context, this.plan, unit));
    }
    return this.#placements.get(unit)!;
  }

  shiftOf(unit: GuardedBlock, layout: Side): number {
    return this.placementOf(unit).at[layout] - unit.range.address;
  }

  /** A trial that does not fault costs little, so each unit gets one. */
  suspects(units: GuardedBlock[]): GuardedBlock[] {
    return units;
  }

  canCompareResults(): boolean {
    return !Array.from({ length: REPEATS }).some(() => {
      this.#trial.launch();
      const differs = this.#trial.differences(this.#results, this.#baseline).length > 0;
      this.#restore();
      return differs;
    });
  }

  invalidate(words: Reference[]): "dereferenced" | "used" | "ignored" {
    const name = variationName("after", this.plan, [], words);
    if (this.attempts.variation(name, () => this.#trial.launch(patched(this.run, [], words)))) {
      return "dereferenced";
    }
    const differs = this.#trial.differences(this.#results, this.#baseline).length > 0;
    this.#restore();
    return differs ? "used" : "ignored";
  }

  guard(unit: GuardedBlock, layout: Side): Fault | undefined {
    const fault = this.attempts.variation(
      variationName(layout, this.plan, [unit], []),
      () => this.#launchIn([unit], layout, this.plan.canaries[layout]),
    );
    this.#restore();
    return fault;
  }

  /** Whether results follow the canary on one side of these units, and nothing else. */
  readsSlack(units: GuardedBlock[], side: Side): boolean {
    const copies = units.map((unit) => ({
      address: this.placementOf(unit).at[side],
      bytes: unit.range.bytes,
    }));
    const ranges = [...copies, ...this.#results];
    const first = ranges.map((range) => this.context.scratch.take(range));
    for (let turn = 0; turn < 2 * REPEATS; turn++) {
      const isOther = turn % 2 === 1;
      const name = variationName(`${side} slack ${turn % 2}`, this.plan, units, []);
      if (
        this.attempts.variation(
          name,
          () => this.#launchIn(units, side, this.plan.canaries[isOther ? "before" : "after"]),
        )
      ) return false;
      if (turn === 0) this.#trial.snapshot(ranges, first);
      const differs = this.#trial.differences(ranges, first).length > 0;
      this.#restore();
      if (differs !== isOther) return false;
    }
    return true;
  }

  control(suspect: Suspect, shift: number, around: Range, blank?: number): ControlResult {
    const { context } = this;
    const ranges = context.locate(around);
    const [home] = context.locate(suspect.home);
    const offsets = suspect.words.map((word) => word.offset);
    const name = `control/${this.plan.alignment}/${offsets}/${
      shift % context.pageBytes
    }/${around.address}+${around.bytes}/${blank}`;
    let result: ControlResult = { hasFaulted: true, isFaithful: false };
    this.attempts.variation(name, () => {
      const mirror = context.mirror(ranges, shift);
      const outside = blank === undefined ? [] : outsideOf(home, ranges);
      context.jobs.submit();
      for (const { address, bytes } of outside) {
        context.jobs.fill(address + mirror.shift, bytes, blank!);
      }
      this.#trial.launch(
        patched(this.run, [{
          words: suspect.words,
          from: suspect.home,
          to: home.address + mirror.shift,
        }], []),
      );
      const answers = outside.map(({ address, bytes }) =>
        context.jobs.compareWithPattern(address + mirror.shift, bytes, blank!)
      );
      // A result is wherever the word that led to it pointed: in place, or in the copy.
      const isCopied = (range: ReplayRange): boolean =>
        ranges.some((it) => it.address <= range.address && endOf(range) <= endOf(it));
      const copies = this.#results.map((range) =>
        isCopied(range) ? { ...range, address: range.address + mirror.shift } : range
      );
      const [wrongInPlace, wrongInCopy] = [this.#results, copies].map((it) =>
        new Set(this.#trial.differences(it, this.#baseline))
      );
      const isFaithful = this.#results.every((range, index) =>
        !wrongInPlace.has(range) || !wrongInCopy.has(copies[index])
      );
      result = {
        hasFaulted: false,
        isFaithful,
        writes: writesAround(home, outside, answers),
      };
      mirror.release();
    });
    this.#restore();
    return result;
  }

  #launchIn(units: GuardedBlock[], layout: Side, canary: number): void {
    const moves = units.map((unit) => {
      const placement = this.placementOf(unit);
      const slack = slackOf(placement, layout, layout);
      this.context.jobs.copy(unit.range.address, placement.at[layout], unit.range.bytes);
      this.context.jobs.fill(slack.address, slack.bytes, canary);
      // So that an index read from there sends no access astray, and the side stays clear.
      const beside = layout === "before" ? endOf(unit.block) : unit.block.address - NEIGHBOUR_BYTES;
      for (
        const { address, bytes } of this.context.locate({ address: beside, bytes: NEIGHBOUR_BYTES })
      ) {
        this.context.jobs.copy(address, address + placement.at[layout] - unit.range.address, bytes);
      }
      return { words: unit.words, from: unit.block, to: placement.at[layout] };
    });
    this.#trial.launch(patched(this.run, moves, []));
  }

  #restore(): void {
    this.#trial.restore();
    this.context.jobs.collect();
  }
}
