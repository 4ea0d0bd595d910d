/** Joins the times that capture collected to their calls, in whatever order they arrived. */
import { counted } from "../../support/format.ts";
import type { Event } from "../../trace/mod.ts";
import { compareText, entry } from "../collections.ts";
import type { RecordedCall, RecordedWork } from "./calls.ts";
import { type Interval, mapOntoHost, type Sample } from "./clock.ts";
import { type Job, kernelJob, type Node } from "./jobs.ts";

interface Time extends Interval {
  clock: number;
  node: number;
  kind: number;
  name: string;
}

/** By the `kind` of a `deviceTime`. */
const CATEGORIES = [undefined, "kernel", "gpu_memcpy", "gpu_memset"] as const;

export function workOf(
  call: RecordedCall,
  job: Job,
  node: number | undefined,
  { start, end }: { start: number; end: number },
): RecordedWork {
  return {
    ordinal: 0,
    name: job.name,
    isKernel: job.category === "kernel",
    lane: call.lane!,
    correlation: call.correlation,
    start: start / 1000,
    duration: (end - start) / 1000,
    job,
    call,
    node,
  };
}

export class DeviceTimes {
  readonly methods = new Set<string>();
  dropped = 0;
  areRecorded = false;
  readonly #nextTickets = new Map<number, number>();
  readonly #calls = new Map<number, RecordedCall>();
  readonly #times = new Map<number, Time[]>();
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
      if (!isShown && !this.#calls.has(event.ticket)) return;
      const { clock, node, kind, name, length } = event;
      const start = this.#since(clock, event.start);
      const time = { clock, node, kind, name, start, end: start + length, launchedAt: 0 };
      entry(this.#times, event.ticket, () => []).push(time);
    } else if (call && this.#nextTickets.has(event.thread)) {
      if (isShown) this.#calls.set(this.#nextTickets.get(event.thread)!, call);
      this.#nextTickets.delete(event.thread);
      call.isTimed = true;
    }
  }

  /** Times without a call are of gtrace's own work, or of work from before a window. */
  work(): RecordedWork[] {
    const joined = [...this.#calls].flatMap(([ticket, call]) => {
      const times = this.#times.get(ticket)?.filter(({ clock }) => this.#samples.has(clock));
      for (const time of times ?? []) time.launchedAt = Math.round(call.start * 1000);
      return times && (call.jobs ?? call.nodes) ? { call, times } : [];
    });
    const all = joined.flatMap(({ times }) => times);
    for (const [clock, times] of Map.groupBy(all, ({ clock }) => clock)) {
      mapOntoHost(times, this.#samples.get(clock)!);
    }
    return joined.flatMap(({ call, times }) => {
      times.sort((a, b) =>
        a.start - b.start || a.end - b.end || a.node - b.node || a.kind - b.kind ||
        compareText(a.name, b.name)
      );
      return call.nodes ? workOfGraph(call, call.nodes, times) : workOfCall(call, times);
    });
  }

  #since(clock: number, time: bigint): number {
    return Number(time - entry(this.#bases, clock, () => time));
  }
}

/** The driver may split a copy, or join those of a batch. */
function workOfCall(call: RecordedCall, times: Time[]): RecordedWork[] {
  const jobs = call.jobs!;
  if (jobs.length === times.length) {
    return times.map((time, index) => workOf(call, jobs[index], undefined, time));
  }
  const bytes = jobs.reduce((sum, { args }) => sum + (args.bytes ?? 0), 0);
  const whole = jobs.length > 1 ? { ...jobs[0], args: { bytes, copies: jobs.length } } : jobs[0];
  const rest = { ...whole, args: { continued: true } };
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
    return { category, name: category === "gpu_memset" ? "Memset" : "Memcpy", args: {}, key: "" };
  }
  const whole = `graph of ${counted(nodes.length, "node")}, timed as a whole`;
  return { category: "kernel", name: whole, args: { whole: true }, key: "" };
}

export interface Untimed {
  /** Kernels, copies and fills that have no time. */
  lost: number;
  /** Copies and fills that were watched and left no record, as when the host does them. */
  unseen: number;
}

export function countUntimed(calls: RecordedCall[], work: RecordedWork[]): Untimed {
  const byCall = Map.groupBy(work, ({ call }) => call);
  const counts = { lost: 0, unseen: 0 };
  for (const call of calls) {
    const { nodes, jobs = [], isTimed = false } = call;
    const found = byCall.get(call) ?? [];
    if (nodes && !found.some(({ job }) => job.args.whole)) {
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
