/**
 * What is ordered before what, from streams, events and the host's waits. Where the trace leaves
 * doubt, work counts as ordered, so that no correct program is accused.
 */
import { type Event, isLegacyStream, type StreamEvent } from "../trace/mod.ts";
import type { Model } from "./model.ts";

/** For each stream's timeline, how much of its work is known to be done. It has no holes. */
type Clock = number[];

/** One piece of work: the `count`th on a timeline. */
export interface Point {
  timeline: number;
  count: number;
}

interface Timeline {
  readonly index: number;
  readonly context: number;
  readonly isDefault: boolean;
  readonly isBlocking: boolean;
  readonly clock: Clock;
}

function join(into: Clock, other: Clock | undefined): void {
  other?.forEach((count, index) => into[index] = Math.max(into[index] ?? 0, count));
}

export class Ordering {
  /** What any thread has waited for. Threads pass that on to each other in ways that no call shows. */
  readonly #host: Clock = [];
  readonly #all: Timeline[] = [];
  readonly #live = new Map<bigint, Timeline>();
  readonly #marks = new Map<bigint, Clock>();
  /** All the stream-ordered frees so far. A pool hands out their memory only after them. */
  readonly #frees: Clock = [];

  constructor(private readonly model: Model) {}

  /** Returns the event's place in the order, if it is work on a stream. */
  apply(event: Event): Point | undefined {
    if (event.status !== 0) return undefined;
    switch (event.op) {
      case "launch":
      case "copy":
      case "fill":
      case "collective":
        return this.#advance(event);
      case "upload":
      case "readback":
      // A host function may tell the program that everything before it is done.
      case "hostCall": {
        const point = this.#advance(event);
        const hasWaited = event.op === "upload"
          ? event.blocking
          : event.op === "hostCall" || event.ticket === 0;
        if (hasWaited) join(this.#host, this.#enter(event).clock);
        return point;
      }
      case "recordEvent":
        return void this.#marks.set(event.marker, [...this.#enter(event).clock]);
      case "waitEvent":
        return void join(this.#enter(event).clock, this.#marks.get(event.marker));
      case "waitValue":
        return void this.#joinAll(this.#enter(event).clock);
      case "syncStream":
        return void join(this.#host, this.#enter(event).clock);
      case "syncEvent":
        return void join(this.#host, this.#marks.get(event.marker));
      case "allocate":
        if (event.stream !== 0n) join(this.#enter(event).clock, this.#frees);
        return undefined;
      case "free":
        if (event.stream !== 0n) return void join(this.#frees, this.#enter(event).clock);
        return void this.#joinAll(this.#host);
      case "syncContext":
      case "destroyContext":
      case "unmap":
        return void this.#joinAll(this.#host);
      case "createEvent":
      case "destroyEvent":
        return void this.#marks.delete(event.marker);
      case "createStream":
      case "destroyStream":
        return void this.#live.delete(event.stream);
      default:
        return undefined;
    }
  }

  /** Whether `earlier` ends before `latest`, which must be the last work on its stream, begins. */
  precedes(earlier: Point, latest: Point): boolean {
    return (this.#all[latest.timeline].clock[earlier.timeline] ?? 0) >= earlier.count;
  }

  /** Whether the host has seen it end, so that it precedes all later work. */
  isPast({ timeline, count }: Point): boolean {
    return (this.#host[timeline] ?? 0) >= count;
  }

  #advance(event: StreamEvent): Point {
    const { index, clock } = this.#enter(event);
    return { timeline: index, count: ++clock[index] };
  }

  /** The stream's timeline, after all that new work on it waits for implicitly. */
  #enter(event: StreamEvent): Timeline {
    const timeline = this.#live.get(event.stream) ?? this.#add(event);
    join(timeline.clock, this.#host);
    if (!timeline.isBlocking) return timeline;
    for (const other of this.#all) {
      const isLinked = other.isBlocking && other.isDefault !== timeline.isDefault;
      if (isLinked && other.context === timeline.context) join(timeline.clock, other.clock);
    }
    return timeline;
  }

  #add(event: StreamEvent): Timeline {
    const timeline = {
      index: this.#all.length,
      context: this.model.contextOf(event),
      isDefault: isLegacyStream(event.stream),
      isBlocking: this.model.streams.get(event.stream)?.isBlocking ?? true,
      clock: Array.from({ length: this.#all.length + 1 }, () => 0),
    };
    this.#all.push(timeline);
    this.#live.set(event.stream, timeline);
    return timeline;
  }

  #joinAll(into: Clock): void {
    for (const { clock } of this.#all) join(into, clock);
  }
}
