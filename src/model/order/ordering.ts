/** Happens-before, from streams, events and the host's waits. It orders only what CUDA does. */
import { type Range, RangeMap } from "../../regions/mod.ts";
import {
  type AllocateEvent,
  blocksHost,
  type EventHandle,
  type FreeEvent,
  type GraphHandle,
  isDependentLaunch,
  isLegacyStream,
  type LaunchGraphEvent,
  type StreamEvent,
  type StreamHandle,
  TRAITS,
  type WaitValueEvent,
} from "../../trace/mod.ts";
import { isHostMemory } from "../memory/memory.ts";
import { without } from "../memory/ranges.ts";
import { Model } from "../model.ts";
import { Work } from "../work/work_stream.ts";
import { type Clock, GrowingClock } from "./clock.ts";
import { GraphRun } from "./graph_run.ts";
import { includes, type Point, Sequence } from "./sequence.ts";

/** A wait for a stream other than the legacy one does not wait for the legacy stream's later work. */
export function takesImplicitOrder(event: StreamEvent): boolean {
  return event.op !== "syncStream" || isLegacyStream(event.stream);
}

interface Context {
  legacy?: StreamState;
  /** The blocking streams that the legacy stream has yet to wait for. */
  readonly aheadOfLegacy: Set<StreamState>;
  /** The streams that have been used since `clock` was brought up to date. */
  readonly changed: Set<StreamState>;
  /** All the work that has been queued in it. */
  readonly clock: GrowingClock;
  /** What all its later work comes after. */
  barrier: Clock;
}

class StreamState extends Sequence {
  /** For the graphs that it runs. They are used again by each. */
  readonly branches: Sequence[] = [];
  /** Its last operation, if that was a kernel's launch. */
  lastLaunch: Point | undefined;

  constructor(index: number, readonly context: Context, readonly isBlocking: boolean) {
    super(index);
  }
}

/** A word in memory that streams wait for. */
interface AwaitedWord extends Range {
  /** The work that may have written it. */
  readonly writers: GrowingClock;
  /** The waits for it. The write that ends one may be queued later. */
  waits: Point[];
}

const NONE: readonly Point[] = [];

export class Ordering {
  /** What any thread has waited for. Threads tell each other in ways that no call shows. */
  readonly #host = new GrowingClock();
  readonly #all: Sequence[] = [];
  readonly #live = new Map<StreamHandle, StreamState>();
  readonly #contexts = new Map<number, Context>();
  readonly #recorded = new Map<EventHandle, Clock>();
  readonly #lastGraphRuns = new Map<GraphHandle, Clock>();
  #runningGraph: { handle: GraphHandle; run: GraphRun } | undefined;
  /** Where the current node runs. */
  #branch: Sequence | undefined;
  #producers: readonly Point[] = NONE;
  /** Stream-ordered frees. A pool hands their memory out again only after them. */
  readonly #frees = new RangeMap<Range & { clock: Clock }>();
  readonly #words = new RangeMap<AwaitedWord>();

  /** `awaitedWords` has the address of each `waitValue` that is to come. */
  constructor(private readonly model: Model, awaitedWords: Iterable<number> = []) {
    for (const address of awaitedWords) {
      this.#words.add({ address, bytes: 1, writers: new GrowingClock(), waits: [] });
    }
  }

  /** Returns the work's place in the order, if it runs on a stream. */
  apply(work: Work): Point | undefined {
    const { event } = work;
    if (this.#runningGraph && !work.node) this.#endGraph();
    this.#branch = work.node && this.#runningGraph?.run.enter(work.node.index);
    this.#producers = NONE;
    switch (event.op) {
      case "launchGraph":
        return void this.#startGraph(event);
      case "recordEvent":
        return void this.#recorded.set(event.marker, this.#enter(event).clock);
      case "waitEvent":
        return void this.#enter(event).waitFor(this.#recorded.get(event.marker));
      case "waitValue":
        return this.#waitForWord(event);
      case "hostCall":
        return this.#enter(event).advance();
      case "syncStream":
        return void this.#host.join(this.#enter(event).clock);
      case "syncEvent":
        return void this.#host.join(this.#recorded.get(event.marker));
      case "syncContext":
      case "destroyContext":
        return void this.#host.join(this.#allWorkOf(event.id));
      case "allocate":
        return void (event.stream !== 0n && this.#allocate(event));
      case "free":
        return this.#free(event);
      case "createEvent":
      case "destroyEvent":
        return void this.#recorded.delete(event.marker);
      case "createStream":
      case "destroyStream":
        return void this.#live.delete(event.stream);
      case "destroyGraph":
        return void this.#lastGraphRuns.delete(event.graph);
      default:
        return TRAITS[event.op].role === "work" ? this.#run(work, event as StreamEvent) : undefined;
    }
  }

  /** Whether `earlier` ends before `latest`, which must be the last work on its stream, begins. */
  precedes(earlier: Point, latest: Point): boolean {
    return this.#all[latest.stream].comesAfter(earlier) || this.isSeenToFinish(earlier);
  }

  /** Whether the host has seen it end, so that it precedes all later work. */
  isSeenToFinish(point: Point): boolean {
    return includes(this.#host.now, point);
  }

  /** The last work on a stream, and all that comes before it. */
  clockOf(latest: Point): Clock {
    return this.#all[latest.stream].clock;
  }

  /** Puts `latest`, the last work on its stream, and all that follows it after a clock. */
  addOrder(clock: Clock, latest: Point): void {
    this.#all[latest.stream].waitFor(clock);
  }

  /**
   * The kernels that the current work, a dependent launch, may start beside. They precede it only
   * from where it waits for them.
   */
  get producers(): readonly Point[] {
    return this.#producers;
  }

  #run(work: Work, event: StreamEvent): Point {
    const own = work.node ? undefined : this.#stream(event);
    this.#producers = this.#producersOf(work, own?.lastLaunch);
    const stream = this.#enter(event);
    const joinedContexts = event.op === "copy" ? this.model.contextsJoinedBy(event) : [];
    for (const id of joinedContexts) stream.waitFor(this.#allWorkOf(id));
    const point = stream.advance();
    if (own && event.op === "launch") own.lastLaunch = point;
    for (const id of joinedContexts) this.#context(id).barrier = stream.clock;
    if (this.#words.size > 0) this.#noteWrites(work, stream);
    if (blocksHost(event)) this.#host.join(stream.clock);
    return point;
  }

  #producersOf({ event, node }: Work, lastLaunch: Point | undefined): readonly Point[] {
    if (event.op !== "launch") return NONE;
    if (node) return this.#runningGraph?.run.producersOf(node.index) ?? NONE;
    return lastLaunch && isDependentLaunch(event) && !this.isSeenToFinish(lastLaunch)
      ? [lastLaunch]
      : NONE;
  }

  /** A graph never overlaps itself, even on two streams. */
  #startGraph(event: LaunchGraphEvent): void {
    const stream = this.#enterStream(event);
    stream.waitFor(this.#lastGraphRuns.get(event.graph));
    const branch = (position: number): Sequence =>
      stream.branches[position] ??= this.#all[this.#all.length] = new Sequence(this.#all.length);
    const run = new GraphRun(this.model.graphs.executables.get(event.graph), stream, branch);
    this.#runningGraph = { handle: event.graph, run };
  }

  #endGraph(): void {
    const { handle, run } = this.#runningGraph!;
    this.#lastGraphRuns.set(handle, run.finish());
    this.#runningGraph = undefined;
  }

  #waitForWord(event: WaitValueEvent): Point {
    const [stream, word] = [this.#enter(event), this.#words.get(event.address)];
    stream.waitFor(word?.writers.now);
    const point = stream.advance();
    if (word) word.waits = [...word.waits.filter((it) => it.stream !== point.stream), point];
    return point;
  }

  #noteWrites({ accesses }: Work, writer: Sequence): void {
    for (const { mode, range } of accesses) {
      if (mode === "read") continue;
      for (const word of this.#words.overlapping(range.address, range.bytes)) {
        word.writers.join(writer.clock);
        word.waits = word.waits.filter((wait) => !this.precedes(wait, writer.last));
        for (const wait of word.waits) this.#putAfter(wait, writer.clock);
      }
    }
  }

  /** Puts a wait after a clock, with the streams and events that already follow that wait. */
  #putAfter(wait: Point, clock: Clock): void {
    for (const sequence of this.#all) if (sequence.comesAfter(wait)) sequence.waitFor(clock);
    for (const [marker, recorded] of this.#recorded) {
      if (!includes(recorded, wait)) continue;
      const joined = new GrowingClock();
      for (const it of [recorded, clock]) joined.join(it);
      this.#recorded.set(marker, joined.now);
    }
  }

  #allocate(event: AllocateEvent): void {
    const stream = this.#enter(event);
    for (const freed of this.#frees.overlapping(event.address, event.bytes)) {
      stream.waitFor(freed.clock);
      // What the new allocation does not cover may go to another stream.
      this.#frees.delete(freed.address);
      for (const rest of without(freed, event)) this.#frees.add({ ...rest, clock: freed.clock });
    }
  }

  /** `cuMemFree` waits for the memory's own context, unless the memory is from a pool. */
  #free(event: FreeEvent): Point | undefined {
    const segment = this.model.lastFreed;
    if (segment && event.stream !== 0n) {
      const [{ address, bytes }, stream] = [segment, this.#enter(event)];
      const point = stream.advance();
      this.#frees.add({ address, bytes, clock: stream.clock });
      return point;
    }
    if (segment && segment.kind !== "pooled") {
      const users = [
        ...this.model.contextsOwning(segment),
        ...isHostMemory(segment) ? [event.context] : [],
      ];
      for (const id of users) this.#host.join(this.#allWorkOf(id));
    }
    return undefined;
  }

  #enter(event: StreamEvent): Sequence {
    return this.#branch ?? this.#enterStream(event);
  }

  #stream(event: StreamEvent): StreamState {
    return this.#live.get(event.stream) ?? this.#add(event);
  }

  /** The event's stream, after all that new work on it waits for implicitly. */
  #enterStream(event: StreamEvent): StreamState {
    const stream = this.#stream(event);
    const { context } = stream;
    stream.lastLaunch = undefined;
    context.changed.add(stream);
    stream.waitFor(context.barrier);
    if (stream === context.legacy) {
      for (const other of context.aheadOfLegacy) stream.waitFor(other.clock);
      if (context.aheadOfLegacy.size > 0) context.aheadOfLegacy.clear();
    } else if (stream.isBlocking && takesImplicitOrder(event)) {
      stream.waitFor(context.legacy?.clock);
      context.aheadOfLegacy.add(stream);
    }
    return stream;
  }

  #add(event: StreamEvent): StreamState {
    const context = this.#context(this.model.contextOf(event));
    const stream = new StreamState(this.#all.length, context, this.model.isBlocking(event.stream));
    if (isLegacyStream(event.stream)) context.legacy = stream;
    this.#all.push(stream);
    this.#live.set(event.stream, stream);
    return stream;
  }

  #context(id: number): Context {
    if (!this.#contexts.has(id)) {
      const none = { clock: new GrowingClock(), barrier: undefined };
      this.#contexts.set(id, { ...none, aheadOfLegacy: new Set(), changed: new Set() });
    }
    return this.#contexts.get(id)!;
  }

  #allWorkOf(id: number): Clock {
    const context = this.#context(id);
    for (const stream of context.changed) context.clock.join(stream.clock);
    // A running graph's stream has yet to advance.
    if (!this.#runningGraph) context.changed.clear();
    return context.clock.now;
  }
}
