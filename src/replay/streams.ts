/** The device's streams and events that stand in for recorded ones, and the host's waits. */
import type { Device } from "../../ffi/device.ts";
import type { Model } from "../model/mod.ts";
import { isLegacyStream, type StreamEvent } from "../trace/mod.ts";
import type { Gpus } from "./gpus.ts";

/** A wait outlasted the watchdog. */
export class Hang extends Error {}

export interface Lane {
  readonly handle: bigint;
  readonly ordinal: number;
  /** Whether it is ordered with its device's default stream. */
  readonly isBlocking: boolean;
}

export interface Marker {
  readonly handle: bigint;
  readonly ordinal: number;
}

const SPIN_MS = 2;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

export class Streams {
  /** Called when nothing is left running. */
  onIdle: () => void = () => {};
  /** Called now and then during a long wait. */
  onPatience: () => void = () => {};
  /** Called before anything is queued or waited for, so that what was held back can go first. */
  onOtherWork: () => void = () => {};
  readonly #lanes = new Map<bigint, Lane>();
  readonly #serialLanes = new Map<number, Lane>();
  readonly #markers = new Map<bigint, Marker>();
  readonly #busy = new Set<Lane>();
  /** Where each stream last gave memory back to a pool, and the streams that have waited for it. */
  readonly #frees = new Map<Lane, { marker: Marker; seenBy: Set<Lane> }>();

  /** With `isSerial`, each device has one stream, and only one of them works at a time. */
  constructor(
    private readonly device: Device,
    private readonly gpus: Gpus,
    private readonly model: Model,
    private readonly isSerial: boolean,
    private readonly watchdogMs: number,
  ) {}

  laneOf(event: StreamEvent): Lane {
    let lane = this.#lanes.get(event.stream);
    if (!lane) {
      const ordinal = this.gpus.standIn(this.model.deviceOf(this.model.contextOf(event)));
      lane = this.isSerial ? this.ownLane(ordinal) : this.#create(event.stream, ordinal);
      // Stream 0 is no stream, and says nothing about the next event's device.
      if (event.stream !== 0n) this.#lanes.set(event.stream, lane);
    }
    return lane;
  }

  /** A stream for work that no recorded stream did. */
  ownLane(ordinal: number): Lane {
    if (!this.#serialLanes.has(ordinal)) {
      this.device.select(ordinal);
      this.#serialLanes.set(ordinal, {
        handle: this.device.createStream(false, 0),
        ordinal,
        isBlocking: false,
      });
    }
    return this.#serialLanes.get(ordinal)!;
  }

  /** Call it before queueing work. Returns the stream to queue it on. */
  use(lane: Lane): bigint {
    this.onOtherWork();
    if (!this.#busy.has(lane)) {
      if (this.isSerial) this.waitForAll();
      this.#busy.add(lane);
    }
    this.device.select(lane.ordinal);
    return lane.handle;
  }

  destroy(stream: bigint): void {
    const lane = this.#lanes.get(stream);
    this.#lanes.delete(stream);
    if (!lane || this.isSerial || lane.handle === 0n) return;
    this.wait(lane);
    const freed = this.#frees.get(lane);
    if (freed) this.device.destroyEvent(freed.marker.handle);
    this.#frees.delete(lane);
    this.device.destroyStream(lane.handle);
  }

  record(id: bigint, lane: Lane): void {
    const marker = this.markerOn(id, lane);
    if (marker) this.device.recordEvent(marker.handle, this.use(lane));
  }

  /** The stand-in for an event, if it has been needed yet. */
  marker(id: bigint): Marker | undefined {
    return this.#markers.get(id);
  }

  /** One that the lane can record. A serial replay needs none. */
  markerOn(id: bigint, { ordinal }: Lane): Marker | undefined {
    if (!this.isSerial && this.#markers.get(id)?.ordinal !== ordinal) {
      this.destroyMarker(id);
      this.device.select(ordinal);
      this.#markers.set(id, { handle: this.device.createEvent(false), ordinal });
    }
    return this.#markers.get(id);
  }

  holdUntil(lane: Lane, id: bigint): void {
    const marker = this.#markers.get(id);
    if (marker) this.device.waitEvent(this.use(lane), marker.handle);
  }

  destroyMarker(id: bigint): void {
    const marker = this.#markers.get(id);
    if (marker) this.device.destroyEvent(marker.handle);
    this.#markers.delete(id);
  }

  /** A pool hands one stream's memory to another through dependencies that no call shows. */
  noteFree(lane: Lane): void {
    if (this.isSerial) return;
    const stream = this.use(lane);
    const marker = this.#frees.get(lane)?.marker ??
      { handle: this.device.createEvent(false), ordinal: lane.ordinal };
    this.device.recordEvent(marker.handle, stream);
    this.#frees.set(lane, { marker, seenBy: new Set([lane]) });
  }

  holdUntilFrees(lane: Lane): void {
    for (const { marker, seenBy } of this.#frees.values()) {
      if (!seenBy.has(lane)) this.device.waitEvent(this.use(lane), marker.handle);
      seenBy.add(lane);
    }
  }

  waitForMarker(id: bigint): void {
    this.onOtherWork();
    const marker = this.#markers.get(id);
    if (marker) this.#poll(() => this.device.isReached(marker.handle));
  }

  wait(lane: Lane): void {
    const isImplied = (other: Lane): boolean =>
      lane.handle === 0n && other.isBlocking && other.ordinal === lane.ordinal;
    this.#waitFor((other) => other === lane || isImplied(other));
  }

  waitForAll(): void {
    this.#waitFor(() => true);
  }

  #waitFor(isWanted: (lane: Lane) => boolean): void {
    if (this.#busy.size === 0) return;
    this.onOtherWork();
    for (const lane of this.#busy) {
      if (!isWanted(lane)) continue;
      this.device.select(lane.ordinal);
      this.#poll(() => this.device.isIdle(lane.handle));
      this.#busy.delete(lane);
    }
    if (this.#busy.size === 0) this.onIdle();
  }

  /** Asks rather than blocks, so that a kernel that never ends can be named. */
  #poll(isDone: () => boolean): void {
    for (const start = performance.now(); !isDone();) {
      const waited = performance.now() - start;
      if (this.watchdogMs > 0 && waited > this.watchdogMs) throw new Hang();
      if (waited < SPIN_MS) continue;
      Atomics.wait(sleeper, 0, 0, Math.min(waited / 50, 5));
      this.onPatience();
    }
  }

  #create(id: bigint, ordinal: number): Lane {
    if (id === 0n) return this.ownLane(ordinal);
    if (isLegacyStream(id)) return { handle: 0n, ordinal, isBlocking: true };
    const { isBlocking, priority } = this.model.streams.get(id) ??
      { isBlocking: true, priority: 0 };
    this.device.select(ordinal);
    return { handle: this.device.createStream(isBlocking, priority), ordinal, isBlocking };
  }
}
