/** Counts NaNs and infinities after all work, and traces those that reach a result to where they began. */
import type { Pass, PassInspector, WorkerContext } from "../../engine/mod.ts";
import {
  type Block,
  callFacts,
  exactAccessesOf,
  isNumeric,
  type LaunchFacts,
} from "../../model/mod.ts";
import {
  factsOf,
  type Fresh,
  FreshMemory,
  type KernelRun,
  sentBefore,
  type TrialContext,
} from "../../replay/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { Event, StreamEvent } from "../../trace/mod.ts";
import { EarlierValues } from "./earlier_values.ts";
import { EarlyExaminations } from "./early_examinations.ts";
import { constantNaNOf, formatOf, totalOf } from "./formats.ts";
import { asksFor, ScalerChecks } from "./intent.ts";
import { type Excuse, judge } from "./judgement.ts";
import { ReachedBlocks } from "./reached_blocks.ts";
import { countIn, isSuspect, type Result, Results } from "./results.ts";
import { planned, type PlannedSpan, type Span } from "./spans.ts";
import { type Bad, EARLIER_WORK, type Maker, type Seen, Spread } from "./spread.ts";
import { type Trail, trailOf } from "./trails.ts";

const NOTES_IN_BATCH = 4096;
export const MAX_TRAILS = 16;

export interface Traced {
  trails: Trail[];
  /** How many results were passed over. With `unexplained`, no work was seen to write the values. */
  excused: Partial<Record<Excuse | "unexplained", number>>;
  /** The copies that took such values to the host. */
  copies: number[];
  hasStoppedEarly: boolean;
  /** The last event at which tracing began after work that was not traced, or 0. */
  resumedAt: number;
  /** Whether a result came of values from before then. The rest of the answer is then worthless. */
  beginsEarlier?: boolean;
}

interface Asks {
  /** Work outside these is only replayed. */
  spans: Span[];
  /** Also looks at the blocks that stored pointers lead to, which takes a wait for each launch. */
  followsPointers: boolean;
  /** Leaves all examinations to their own pass, as one may fault. */
  onlyTraces?: boolean;
}

export const TRACE_PASS: Pass<Asks, Traced> = {
  name: "trace-nan",
  start: (worker, asks) => new Tracer(worker, asks),
};

class Tracer implements PassInspector<Traced> {
  readonly wantsReferences = true;
  readonly #traced: Traced = {
    trails: [],
    excused: {},
    copies: [],
    hasStoppedEarly: false,
    resumedAt: 0,
  };
  #spread = new Spread();
  /** Absent as long as all work has been traced. */
  #earlier: EarlierValues | undefined;
  #examinations = new EarlyExaminations();
  /** Those that have not ended, the next one last. */
  readonly #spans: PlannedSpan[];
  #isTracing = false;
  #isExamining = false;
  readonly #fresh: FreshMemory;
  readonly #results: Results;
  readonly #reached: ReachedBlocks;
  readonly #scalerChecks: ScalerChecks;
  readonly #unused = new WeakSet<Block>();
  /** Those of them that were set to NaN, as all are under PyTorch's deterministic algorithms. */
  readonly #preset = new WeakSet<Block>();
  readonly #devices = new Set<TrialContext>();
  /** What to tell the spread, in order, once the counts have come. */
  #notes: (() => void)[] = [];
  /** A scaler may test the gradients after their norm has been read, so a result waits for its step's end. */
  #waiting: { bad: Bad; copy: LaunchFacts<number> | undefined; step: number }[] = [];
  readonly #blamed = new Set<Bad>();
  #settledStep = 0;

  constructor(private readonly worker: WorkerContext, private readonly asks: Asks) {
    this.#fresh = new FreshMemory(worker.replayer, worker.requirements);
    this.#reached = new ReachedBlocks(asks.followsPointers);
    this.#scalerChecks = new ScalerChecks(worker.requirements.stacks);
    this.#results = new Results(
      worker,
      (results) => results.forEach((it) => this.#look(it)),
      (address) => this.#reached.ofGraphAt(address),
    );
    this.#spans = planned(asks.spans, this.#results.steps.starts).reverse();
  }

  launch(run: KernelRun, execute: () => void): void {
    this.#advanceTo(run.event);
    this.#zero(this.#fresh.beforeLaunch(run));
    this.#reached.note(run);
    if (!this.#isTracing) return execute();
    const trials = this.worker.replayer.trialContext(run);
    if (this.#earlier) {
      this.#note(trials, this.#earlier.before(trials, this.#reached.of(run, trials)));
    }
    const trial = this.#isExamining ? this.#examinations.save(trials, run) : undefined;
    execute();
    const blocks = this.#reached.of(run, trials);
    for (const block of blocks) if (this.#preset.delete(block)) this.#forgetPreset(trials, block);
    const isPreset = blocks.length === 1 && this.#unused.has(blocks[0]) &&
      formatOf(blocks[0].tensor) && asksFor(run, blocks, { block: blocks[0], counts: [1, 0, 0] });
    const seen = blocks.map((block): Seen => ({
      block,
      counts: countIn(trials, block, formatOf(block.tensor)),
      isUntyped: !isNumeric(block.tensor),
      isNew: this.#unused.delete(block),
      isOld: this.#results.isOld(block),
    }));
    if (isPreset) { for (const set of [this.#unused, this.#preset]) set.add(blocks[0]); }
    const maker = (): Maker => ({
      facts: factsOf(run),
      position: run.position,
      isAskedFor: (written) => asksFor(run, blocks, written),
    });
    this.#note(trials, () => {
      const [{ stack }, isScalerCheck] = [run.event, this.#scalerChecks.has(run)];
      const made = this.#spread.launch({ seen, stack, isScalerCheck, maker });
      if (trial) {
        this.#examinations.afterLaunch(trials, { run, trial, reached: this.#reached }, made);
      }
    });
  }

  event(event: Event): void {
    this.#advanceTo(event);
    this.#zero(this.#fresh.beforeEvent(event));
    if (!this.#isTracing || !this.#earlier) return;
    const { replayer } = this.worker;
    for (const { range: { address } } of exactAccessesOf(event)) {
      const block = replayer.model.memory.ownerAt(address);
      if (!block) continue;
      const trials = replayer.trialContextAt(address);
      this.#note(trials, this.#earlier.before(trials, [block]));
    }
  }

  afterEvent(event: Event): void {
    if (!this.#isTracing) return;
    if (event.op === "upload" || event.op === "copy" || event.op === "fill") {
      const [source, target] = ["read", "write"].map((mode) =>
        exactAccessesOf(event).find((it) => it.mode === mode)?.range
      );
      if (target) this.#transferred(event, target, source);
    } else if (event.op === "hostWrite" && event.phase === "idle" && event.ticket === 0) {
      this.#transferred({ ...event, stream: 0n }, { ...event, bytes: event.content.bytes });
    }
    this.#results.after(event);
  }

  isDone(): boolean {
    if (this.#results.step > this.#settledStep) this.#settle(this.#results.step);
    // Once the weights are ruined all else follows from that, while each test starts anew.
    const limit = this.#results.steps.ends.length > 1 ? MAX_TRAILS : 1;
    this.#traced.hasStoppedEarly = this.#traced.trails.length >= limit ||
      Boolean(this.#traced.beginsEarlier);
    return this.#traced.hasStoppedEarly || this.#spans.length === 0;
  }

  finish(): void {
    if (!this.#traced.hasStoppedEarly) this.#results.finish();
    this.#settle(Infinity);
  }

  answer(): Traced {
    return this.#traced;
  }

  /** Enters and leaves the spans. Call it before each event and launch. */
  #advanceTo(event: Event): void {
    const { number } = event;
    const left = this.#spans.length;
    while (number > (this.#spans.at(-1)?.until ?? Infinity)) this.#spans.pop();
    const span = this.#spans.at(-1);
    // Work that a stream has held back may have a number from before the span, which does not end it.
    const isTracing = span !== undefined &&
      (number >= span.from || this.#isTracing && this.#spans.length === left);
    if (isTracing && !this.#isTracing && span.from > 0) {
      this.#settle(Infinity);
      this.#settledStep = this.#results.step;
      this.#traced.resumedAt = number;
      this.#examinations = new EarlyExaminations();
      this.#earlier = new EarlierValues(this.#spread = new Spread());
    }
    this.#isTracing = isTracing;
    this.#isExamining = isTracing && number <= span.examineUntil && this.#examinations.isOpen &&
      !this.asks.onlyTraces;
    this.#results.before(event);
  }

  /** Unwritten bytes then hold no NaN that a block's last owner left. */
  #zero(fresh: Fresh[]): void {
    for (const it of fresh) {
      this.#fresh.fill(it, 0);
      if (!this.#isTracing) continue;
      this.#unused.add(it.block);
      this.#earlier?.allocated(it.block);
      this.#notes.push(() => it.ranges.forEach((range) => this.#spread.clear(range)));
    }
  }

  /** Once a launch has overwritten it, a NaN in the block is that launch's. */
  #forgetPreset(trials: TrialContext, block: Block): void {
    const left = countIn(trials, block, constantNaNOf(formatOf(block.tensor)!));
    this.#notes.push(() => left?.[0] === 0 && this.#spread.clear(block));
  }

  #transferred(event: Event & Pick<StreamEvent, "stream">, target: Range, source?: Range): void {
    const isUpload = event.op === "upload" || event.op === "hostWrite";
    const { replayer } = this.worker;
    const trials = replayer.trialContextAt(target.address);
    const owner = replayer.model.memory.ownerAt(target.address);
    // What lives in a graph's pool now need not be the block that its copy was captured with.
    const isNode = !isUpload && replayer.model.memory.segmentAt(target.address)?.isGraphPool;
    const block = owner && target.bytes <= owner.bytes && !isNode ? owner : undefined;
    if (block) { for (const set of [this.#unused, this.#preset]) set.delete(block); }
    const written = block &&
      {
        block,
        counts: countIn(trials, target, formatOf(block.tensor)),
        isOld: this.#results.isOld(block),
      };
    const sent = sentBefore(event);
    const maker = (): Maker => ({
      facts: callFacts(event, null),
      isCollective: sent !== undefined,
      isCopy: event.op === "copy",
      isUpload: isUpload && !sent,
      isRestore: event.call === 0 && event.op !== "hostWrite",
      isAskedFor: ({ counts }) => event.op === "fill" || totalOf(counts) === counts[2],
    });
    const isTyped = source && isNumeric(replayer.model.memory.ownerAt(source.address)?.tensor);
    const from = sent
      ? { ...sent, isFollowed: false }
      : source && { ...source, isFollowed: isTyped! };
    const isExamining = this.#isExamining;
    this.#note(trials, () => {
      const made = this.#spread.transfer(target, written, maker, from);
      if (made && isExamining) this.#examinations.afterTransfer(trials, made);
    });
  }

  #look(result: Result): void {
    if (!this.#isTracing) return;
    const { block, range, copy } = result;
    const trials = this.worker.replayer.trialContextAt(range.address);
    const [counts, { step }] = [countIn(trials, range, formatOf(block.tensor)), this.#results];
    this.#note(trials, () => {
      if (!counts || !isSuspect(result, counts)) return;
      const bad = this.#spread.at(range);
      if (copy) this.#traced.copies.push(copy.number);
      if (bad) this.#waiting.push({ bad, copy: copy && callFacts(copy, null), step });
      else this.#excuse("unexplained");
    });
  }

  #note(trials: TrialContext, note: () => void): void {
    trials.measures.submit();
    this.#devices.add(trials);
    this.#notes.push(note);
    if (this.#isExamining) this.#takeNotes();
    else if (this.#notes.length >= NOTES_IN_BATCH) this.#settle(this.#results.step);
  }

  #takeNotes(): void {
    for (const { measures } of this.#devices) measures.collect();
    for (const note of this.#notes.splice(0)) note();
  }

  /** Judges the results from before this step. */
  #settle(step: number): void {
    this.#settledStep = step;
    this.#takeNotes();
    const ready = this.#waiting.filter((it) => it.step < step);
    this.#waiting = this.#waiting.slice(ready.length);
    // What the host saw says most, and of the tensors the one that is furthest on.
    const [copied, lasting] = [true, false].map((is) =>
      ready.filter((it) => Boolean(it.copy) === is)
    );
    for (const { bad, copy } of [...copied, ...lasting.sort((a, b) => b.bad.order - a.bad.order)]) {
      if (bad.origin.maker === EARLIER_WORK) return void (this.#traced.beginsEarlier = true);
      const blame = judge(bad, copy !== undefined, this.#spread.checkedByScaler);
      if (typeof blame === "string") this.#excuse(blame);
      else if (!this.#blamed.has(blame.chain[0]) && this.#blamed.size < MAX_TRAILS) {
        this.#blamed.add(blame.chain[0]);
        this.#traced.trails.push(trailOf(blame, copy, this.#examinations.of));
      }
    }
  }

  #excuse(excuse: keyof Traced["excused"]): void {
    this.#traced.excused[excuse] = (this.#traced.excused[excuse] ?? 0) + 1;
  }
}
