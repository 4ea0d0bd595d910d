/** Turns one chunk's events into the calls, waits, ranges and memory of a recording. */
import { Model, Stacks, userFrames } from "../../model/mod.ts";
import { hex } from "../../support/format.ts";
import { callName, type Event } from "../../trace/mod.ts";
import { entry } from "../collections.ts";
import type { Call, EventRecord, HostRange, Lane, Recording, Thread, Work } from "../recording.ts";
import { type Job, Jobs, type Node } from "./jobs.ts";
import { MemoryUse } from "./memory_use.ts";

export interface RecordedCall extends Call {
  correlation: number;
  duration: number;
  /** The API's own name for it. */
  name: string;
  op: Event["op"];
  number: number;
  status: number;
  /** Where in the user's code it was made. */
  place?: string;
  lane?: RecordedLane;
  /** Several for a batch of copies. */
  jobs?: Job[];
  nodes?: Node[];
  /** Whether capture expected a time for it. */
  isTimed?: boolean;
}

export interface RecordedLane extends Lane {
  row: number;
  context: number;
  isDefault: boolean;
  /** Whether it is ordered with its context's default stream. */
  isBlocking: boolean;
}

export interface RecordedWork extends Work {
  job: Job;
  call: RecordedCall;
  node?: number;
}

/** Capture makes up ids for default streams, with low bytes that no real handle has. */
const DEFAULT_STREAMS = new Map([[1n, "default"], [2n, "per-thread"]]);
/** The row of the ranges that belong to no one thread. */
export const WHOLE_PROCESS = 0;

type StreamEvent = Event & { stream: bigint };

export class CallReader {
  readonly calls: RecordedCall[] = [];
  readonly #model = new Model();
  readonly #jobs = new Jobs(this.#model);
  readonly #memory: MemoryUse;
  readonly #stacks = new Stacks();
  readonly #unplaced = new Map<number, RecordedCall[]>();
  /** The latest record of each live event. A new event with the same handle gets a new name. */
  readonly #markers = new Map<bigint, { name: string; latest?: EventRecord }>();
  readonly #pushed = new Map<number, HostRange[]>();
  readonly #started = new Map<bigint | "test", HostRange>();
  readonly #lastCalls = new Map<number, RecordedCall>();
  #now = 0;

  /** `serial` numbers calls and events across the chunks. `offset` is added to times, in ns. */
  constructor(
    private readonly recording: Recording,
    private readonly pid: number,
    private readonly serial: () => number,
    private readonly offset: number,
  ) {
    this.#memory = new MemoryUse(this.#model);
  }

  /** Returns the call that the event is part of, if it is one that takes time. */
  read(event: Event): RecordedCall | undefined {
    this.#now = (event.time + this.offset) / 1000;
    this.#memory.apply(event, this.#now);
    if (event.op === "frame" || event.op === "frameSource") this.#stacks.add(event);
    else if (event.op === "createEvent" || event.op === "destroyEvent") {
      if (event.status === 0) this.#markers.delete(event.marker);
    } else if (event.op === "openWindow") {
      // What a prologue describes has no time of its own.
      this.#restart();
    } else this.#readRange(event);
    if (event.call === 0 || event.duration === 0 || event.op.endsWith("Range")) return undefined;
    const call = this.#callOf(event);
    if (event.status === 0) this.#readWork(event, call);
    return call;
  }

  /** Leaves all that has happened so far out of the recording. */
  forget(): void {
    const { calls, records, waits, hostRanges, memory } = this.recording;
    for (const list of [this.calls, calls, records, waits, hostRanges, memory]) list.length = 0;
    this.#unplaced.clear();
    this.#lastCalls.clear();
    this.#restart();
  }

  finish(): void {
    for (const range of this.#openRanges()) this.#close(range);
    for (const sample of this.#memory.samples()) this.recording.memory.push(sample);
    // A frame's source is written after the first event that names it.
    for (const [stack, calls] of this.#unplaced) {
      const [frame] = userFrames(this.#stacks.resolve(stack));
      const place = frame && `${frame.file}${frame.line > 0 ? `:${frame.line}` : ""}`;
      for (const call of calls) call.place = place;
    }
  }

  /** One call may write several events, which all know when it began. */
  #callOf(event: Event): RecordedCall {
    const start = (event.time - event.duration + this.offset) / 1000;
    let call = this.#lastCalls.get(event.thread);
    if (call?.start !== start) {
      const { op, number, status } = event;
      call = {
        role: "other",
        thread: this.#thread(event.thread),
        start,
        duration: 0,
        correlation: this.serial(),
        name: callName(event),
        op,
        number,
        status,
      };
      this.calls.push(call);
      this.recording.calls.push(call);
      this.#lastCalls.set(event.thread, call);
      if (event.stack !== 0) entry(this.#unplaced, event.stack, () => []).push(call);
    }
    call.duration = event.duration / 1000;
    return call;
  }

  #readWork(event: Event, call: RecordedCall): void {
    switch (event.op) {
      case "launch":
      case "substitute":
      case "upload":
      case "readback":
      case "copy":
      case "fill": {
        const job = this.#jobs.of(event);
        if (!job) return;
        if (!call.jobs) [call.op, call.number] = [event.op, event.number];
        call.lane = this.#lane(event);
        return void (call.jobs ??= []).push(job);
      }
      case "launchGraph":
        return this.#launchGraph(event, event.graph, call);
      case "recordEvent":
        // A launch may also record an event, which then comes after its kernel.
        if (call.jobs) return this.#record(event.marker, this.#lane(event), this.serial());
        [call.role, call.lane] = ["record", this.#lane(event)];
        return this.#record(event.marker, call.lane, call.correlation);
      case "waitEvent":
        return this.#wait(event.marker, call, call.lane = this.#lane(event));
      case "syncEvent":
        if (call.name.endsWith("Synchronize")) this.#wait(event.marker, call, undefined);
    }
  }

  /** Its event nodes count as waits before the graph and as records after it. */
  #launchGraph(event: StreamEvent, handle: bigint, call: RecordedCall): void {
    const graph = this.#model.graphs.executables.get(handle);
    const lane = call.lane = this.#lane(event);
    call.nodes = graph ? this.#jobs.nodesOf(graph) : [];
    for (const { work } of graph?.nodes ?? []) {
      if (work.op === "waitEvent") this.#wait(work.marker, call, lane);
    }
    for (const { work } of graph?.nodes ?? []) {
      if (work.op === "recordEvent") this.#record(work.marker, lane, this.serial());
    }
  }

  #marker(handle: bigint): { name: string; latest?: EventRecord } {
    return entry(this.#markers, handle, () => ({ name: `${this.serial()}` }));
  }

  #record(handle: bigint, lane: Lane, correlation: number): void {
    const marker = this.#marker(handle);
    marker.latest = { correlation, context: "", event: marker.name, lane };
    this.recording.records.push(marker.latest);
  }

  #wait(handle: bigint, call: RecordedCall, lane: Lane | undefined): void {
    const { name: event, latest: record } = this.#marker(handle);
    const { start, correlation } = call;
    const [{ waits }, duration] = [this.recording, lane ? 0 : call.duration];
    const ordinal = waits.length;
    waits.push({ ordinal, start, duration, correlation, context: "", event, lane, record });
  }

  /** Streams are numbered from 1 in the order of their first use, since viewers want small ids. */
  #lane(event: StreamEvent): RecordedLane {
    const { stream } = event;
    const context = this.#model.contextOf(event);
    const lane = this.recording.lane(this.#model.deviceOf(context) ?? 0, stream);
    if (lane.row !== undefined) return lane as RecordedLane;
    const [row, kind] = [this.recording.laneCount, DEFAULT_STREAMS.get(stream & 0xffn)];
    return Object.assign(lane, {
      row,
      label: `${row} (${kind ?? hex(stream)})`,
      context,
      isDefault: kind === "default",
      isBlocking: this.#model.streams.get(stream)?.isBlocking ?? true,
    });
  }

  #readRange(event: Event): void {
    const open = (name: string, tid: number): HostRange => ({
      name,
      thread: this.#thread(tid),
      start: this.#now,
      duration: 0,
      coversAllThreads: tid === WHOLE_PROCESS,
    });
    const end = (id: bigint | "test"): void => {
      this.#close(this.#started.get(id));
      this.#started.delete(id);
    };
    switch (event.op) {
      case "pushRange":
        entry(this.#pushed, event.thread, () => []).push(open(event.name, event.thread));
        return;
      case "popRange":
        return this.#close(this.#pushed.get(event.thread)?.pop());
      case "startRange":
        return void this.#started.set(event.range, open(event.name, WHOLE_PROCESS));
      case "endRange":
        return end(event.range);
      case "test":
        end("test");
        if (event.name) this.#started.set("test", open(event.name, WHOLE_PROCESS));
    }
  }

  #restart(): void {
    for (const range of this.#openRanges()) range.start = this.#now;
    this.#memory.restart(this.#now);
  }

  #openRanges(): HostRange[] {
    return [...this.#started.values(), ...[...this.#pushed.values()].flat()];
  }

  #close(range: HostRange | undefined): void {
    if (!range) return;
    range.duration = Number((this.#now - range.start).toFixed(3));
    this.recording.hostRanges.push(range);
  }

  #thread(tid: number): Thread {
    return this.recording.thread(this.pid, tid);
  }
}
