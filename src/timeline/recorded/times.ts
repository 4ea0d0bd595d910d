/** Joins the times that capture collected to their calls, in whatever order they arrived. */
import { counted } from "../../support/format.ts";
import type { Event } from "../../trace/mod.ts";
import { compareText, countBelow, Cursor, entry, type List, runsOf } from "../collections.ts";
import { number, shared, sorted, struct, Table, text } from "../storage/mod.ts";
import { ClockMapping, type Sample } from "./clock.ts";
import { type Job, kernelJob, type Node } from "./jobs.ts";
import type { RecordedCall, RecordedWork } from "./process_recording.ts";

interface Time {
  ticket: number;
  clock: number;
  start: number;
  end: number;
  node: number;
  kind: number;
  name: string;
}

/** A ticket, and the index of the call that it was given to. */
interface Claim {
  ticket: number;
  call: number;
  /** Its place among the claims. */
  order: number;
}

const [CONTINUED, WHOLE] = [{ continued: true }, { whole: true }];
/** By the `kind` of a `deviceTime`. */
const CATEGORIES = [undefined, "kernel", "gpu_memcpy", "gpu_memset"] as const;

export function workOf(
  call: RecordedCall,
  job: Job,
  node: number | undefined,
  { start, end }: { start: number; end: number },
): RecordedWork {
  return {
    category: job.category,
    name: job.name,
    args: job.args,
    bytes: job.bytes,
    copies: job.copies,
    isKernel: job.category === "kernel",
    lane: call.lane!,
    correlation: call.correlation,
    start: start / 1000,
    duration: (end - start) / 1000,
    launch: call,
    node,
  };
}

export class DeviceTimes {
  readonly methods = new Set<string>();
  dropped = 0;
  areRecorded = false;
  readonly #nextTickets = new Map<number, number>();
  readonly #claims = new Table(
    struct<Claim>({ ticket: number(), call: number(), order: number() }),
  );
  readonly #claimed = { lowest: Infinity, highest: -Infinity };
  readonly #times = new Table(struct<Time>({
    ticket: number(),
    clock: number(),
    start: number(),
    end: number(),
    node: number(),
    kind: number(),
    name: text(),
  }));
  readonly #samples = new Map<number, Sample[]>();
  /** A double cannot hold nanoseconds since the epoch, so each clock counts from a base. */
  readonly #bases = new Map<number, bigint>();

  /** `origin` is time 0 of the timeline, on the host's monotonic clock. */
  constructor(private readonly origin: bigint) {}

  /** `call` is the one that the event is part of. Times may arrive after the stretch that is shown. */
  read(event: Event, call: RecordedCall | undefined, isShown: boolean): void {
    this.areRecorded ||= event.op === "timed" || event.op === "timesDropped";
    if (event.op === "timed") this.#nextTickets.set(event.thread, event.ticket);
    else if (event.op === "timesDropped") this.dropped += event.count;
    else if (event.op === "clockSample") {
      this.methods.add(event.method);
      const [device, host] = [this.#since(event.clock, event.device), event.host - this.origin];
      const sample = { device, host: Number(host), error: event.error };
      entry(this.#samples, event.clock, () => []).push(sample);
    } else if (event.op === "deviceTime") {
      const { ticket, clock, node, kind, name, length } = event;
      if (!isShown && (ticket < this.#claimed.lowest || ticket > this.#claimed.highest)) return;
      const start = this.#since(clock, event.start);
      this.#times.push({ ticket, clock, start, end: start + length, node, kind, name });
    } else if (call && this.#nextTickets.has(event.thread)) {
      if (isShown) this.#claim(this.#nextTickets.get(event.thread)!, call);
      this.#nextTickets.delete(event.thread);
      call.isTimed = true;
    }
  }

  /** Once only. Times without a call are of gtrace's own work, or of work from before a window. */
  *work(calls: List<RecordedCall>): Generator<RecordedWork> {
    using tables = new DisposableStack();
    const claims = tables.use(withoutRepeats(tables.use(this.#claims)));
    const byTicket = tables.use(
      sorted(this.#times, this.#times.codec, (a, b) => a.ticket - b.ticket),
    );
    this.#times[Symbol.dispose]();
    const clocks = new Map(
      [...this.#samples].map(([clock, samples]) => [clock, tables.use(new ClockMapping(samples))]),
    );
    for (const { call, times } of this.#joined(calls, claims, byTicket)) {
      const launchedAt = Math.round(call.start * 1000);
      for (const { clock, start } of times) clocks.get(clock)!.observe({ start, launchedAt });
    }
    for (const { call, times } of this.#joined(calls, claims, byTicket)) {
      for (const time of times) clocks.get(time.clock)!.map(time);
      times.sort((a, b) =>
        a.start - b.start || a.end - b.end || a.node - b.node || a.kind - b.kind ||
        compareText(a.name, b.name)
      );
      yield* call.nodes ? workOfGraph(call, call.nodes, times) : workOfCall(call, times);
    }
  }

  *#joined(
    calls: List<RecordedCall>,
    claims: Iterable<Claim>,
    byTicket: Table<Time>,
  ): Generator<{ call: RecordedCall; times: Time[] }> {
    let cursor = new Cursor<Time>([]);
    for (const { ticket, call: index } of claims) {
      // Tickets mostly come in order, and then need no search.
      if (cursor.head?.ticket !== ticket) {
        cursor = new Cursor(byTicket.between(countBelow(byTicket, (it) => it.ticket, ticket)));
      }
      const times = cursor.takeWhile((time) => time.ticket === ticket)
        .filter(({ clock }) => this.#samples.has(clock));
      const call = calls.at(index)!;
      if (times.length > 0 && (call.jobs ?? call.nodes)) yield { call, times };
    }
  }

  #claim(ticket: number, call: RecordedCall): void {
    this.#claims.push({ ticket, call: call.index, order: this.#claims.length });
    this.#claimed.lowest = Math.min(this.#claimed.lowest, ticket);
    this.#claimed.highest = Math.max(this.#claimed.highest, ticket);
  }

  #since(clock: number, time: bigint): number {
    return Number(time - entry(this.#bases, clock, () => time));
  }
}

/** A ticket that was given twice is the later call's, so that no time is used twice. */
function withoutRepeats(claims: Table<Claim>): Table<Claim> {
  using byTicket = sorted(claims, claims.codec, (a, b) => a.ticket - b.ticket);
  const single = runsOf(byTicket, (a, b) => a.ticket === b.ticket)
    .map((same) => ({ ...same[0], call: same.at(-1)!.call }));
  return sorted(single, claims.codec, (a, b) => a.order - b.order);
}

/** The driver may split a copy, or join those of a batch. */
function workOfCall(call: RecordedCall, times: Time[]): RecordedWork[] {
  const jobs = call.jobs!;
  if (jobs.length === times.length) {
    return times.map((time, index) => workOf(call, jobs[index], undefined, time));
  }
  const bytes = jobs.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
  const whole = jobs.length > 1
    ? { ...jobs[0], args: undefined, bytes, copies: jobs.length }
    : jobs[0];
  const rest = { ...whole, args: CONTINUED, bytes: undefined, copies: undefined };
  return times.map((time, index) => workOf(call, index === 0 ? whole : rest, undefined, time));
}

/** A time that names no node goes to the next untimed one that is like it. */
function workOfGraph(call: RecordedCall, nodes: Node[], times: Time[]): RecordedWork[] {
  const named = new Set(times.map(({ node }) => node));
  const untimed = named.has(-1)
    ? Map.groupBy(
      nodes.keys().filter((index) => nodes[index].job && !named.has(index)).toArray().reverse(),
      (index) => nodes[index].job!.symbol ?? nodes[index].job!.category,
    )
    : undefined;
  return times.flatMap((time) => {
    const node = time.node !== -1
      ? time.node
      : untimed!.get(time.name || (CATEGORIES[time.kind] ?? ""))?.pop();
    const job = node === undefined ? strangerJob(time, nodes) : nodes[node]?.job;
    return job ? workOf(call, job, node, time) : [];
  });
}

/** Work that the trace has no node for, such as the body of a conditional node. */
function strangerJob({ kind, name }: Time, nodes: Node[]): Job {
  const category = CATEGORIES[kind];
  if (category === "kernel") return kernelJob(name);
  if (category) {
    return { category, name: category === "gpu_memset" ? "Memset" : "Memcpy", key: "" };
  }
  const whole = `graph of ${counted(nodes.length, "node")}, timed as a whole`;
  return { category: "kernel", name: whole, args: WHOLE, key: "" };
}

export interface Untimed {
  /** Kernels, copies and fills that have no time. */
  lost: number;
  /** Copies and fills that were watched and left no record, as when the host does them. */
  unseen: number;
}

export function countUntimed(calls: Iterable<RecordedCall>, work: Iterable<RecordedWork>): Untimed {
  type Piece = Pick<RecordedWork, "correlation" | "node" | "args">;
  const codec = struct<Piece>({ correlation: number(), node: number(), args: shared() });
  using inCallOrder = sorted<Piece>(work, codec, (a, b) => a.correlation - b.correlation);
  const pieces = new Cursor(inCallOrder);
  const counts = { lost: 0, unseen: 0 };
  for (const call of calls) {
    const { nodes, jobs = [], isTimed = false } = call;
    const found = pieces.takeWhile(({ correlation }) => correlation === call.correlation);
    if (nodes && !found.some(({ args }) => args === WHOLE)) {
      const timed = new Set(found.map(({ node }) => node));
      counts.lost += nodes.filter(({ job }, index) => job && !timed.has(index)).length;
    } else if (call.op === "unsupported") {
      // The trace does not say which stream such work was on.
      counts.lost += Number(isTimed);
    } else if (found.length === 0 && (isTimed || !call.name.includes("Stream"))) {
      // A word that a stream writes is an upload too, and is never timed.
      counts[isTimed && jobs[0]?.category !== "kernel" ? "unseen" : "lost"] += jobs.length;
    }
  }
  return counts;
}
