/**
 * Streams on which a collective never finished, as when a peer hung or this rank crashed. What was
 * queued behind it did not run in the recording either, so replay leaves that out and goes on with
 * the other streams, where the fault may be.
 */
import type { Model } from "../model/mod.ts";
import { type Event, isLegacyStream, type StreamEvent } from "../trace/mod.ts";
import type { Receiver } from "./substitutes.ts";

const WORK = new Set<Event["op"]>([
  "launch",
  "launchGraph",
  "substitute",
  "upload",
  "readback",
  "copy",
  "fill",
]);
const ORDER = new Set<Event["op"]>([
  "collective",
  "receive",
  "hostCall",
  "waitValue",
  "recordEvent",
  "waitEvent",
]);

export interface Unfinished {
  event: number;
  /** The collective's call, or null for the results of a kernel or a copy. */
  call: string | null;
  /** How many launches and copies were left out because of it and of any later ones. */
  skipped: number;
  /** Whether the rest of its graph ran without its results. */
  isGuessed: boolean;
}

export class StrandedStreams {
  /** The first. */
  unfinished: Unfinished | undefined;
  /** With the context of each. */
  readonly #streams = new Map<bigint, number>();
  readonly #markers = new Set<bigint>();
  #guessed: Receiver | undefined;

  constructor(private readonly model: Model) {}

  /**
   * A graph's results are stored when all of it has finished. If it faulted, the nodes up to the
   * fault did run, so with `goesOn` its stream is stranded only after this launch.
   */
  strand(event: Receiver, goesOn: boolean): void {
    const call = event.op === "collective" ? event.name : null;
    this.unfinished ??= { event: event.number, call, skipped: 0, isGuessed: goesOn };
    if (goesOn) this.#guessed = event;
    else this.#add(event);
  }

  /** Whether an event is to be left out. It must see them all, once something is `unfinished`. */
  swallows(event: Event): boolean {
    if (this.#guessed && this.#guessed.number !== event.number) {
      this.#add(this.#guessed);
      this.#guessed = undefined;
    }
    if (event.op === "createStream") this.#streams.delete(event.stream);
    if (event.op === "createEvent") this.#markers.delete(event.marker);
    if (!("stream" in event) || !WORK.has(event.op) && !ORDER.has(event.op)) return false;
    const isStranded = this.#isBehind(event) ||
      event.op === "waitEvent" && this.#markers.has(event.marker);
    if (event.op === "recordEvent") this.#markers[isStranded ? "add" : "delete"](event.marker);
    if (isStranded) this.#add(event);
    if (isStranded && WORK.has(event.op)) this.unfinished!.skipped++;
    return isStranded;
  }

  #add(event: StreamEvent): void {
    this.#streams.set(event.stream, this.model.contextOf(event));
  }

  #isBehind(event: StreamEvent): boolean {
    const isBlocking = (id: bigint): boolean => this.model.streams.get(id)?.isBlocking ?? true;
    return this.#streams.entries().some(([other, context]) =>
      other === event.stream ||
      context === this.model.contextOf(event) && [other, event.stream].every(isBlocking) &&
        [other, event.stream].some(isLegacyStream)
    );
  }
}
