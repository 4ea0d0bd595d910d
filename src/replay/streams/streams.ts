/** The device's streams and events that stand in for recorded ones, and the host's waits. */
import type { ReplayEventHandle, ReplayStreamHandle } from "../../../ffi/brands.ts";
import type { Device } from "../../../ffi/device.ts";
import type { Model } from "../../model/mod.ts";
import {
  type EventHandle,
  isLegacyStream,
  type StreamEvent,
  type StreamHandle,
} from "../../trace/mod.ts";
import type { Gpus } from "../devices/gpus.ts";

/** A wait outlasted the watchdog. */
export class Hang extends Error {}

export interface DeviceStream {
  readonly handle: ReplayStreamHandle;
  readonly ordinal: number;
  /** Whether it is ordered with its device's default stream. */
  readonly isBlocking: boolean;
}

export interface Marker {
  readonly handle: ReplayEventHandle;
  readonly ordinal: number;
}

const SPIN_MS = 2;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

export class Streams {
  /** Called when nothing is left running. */
  onIdle: () => void = () => {};
  /** Called now and then during a long wait. */
  onLongWait: () => void = () => {};
  /** Called before anything is queued or waited for, so that what was held back can go first. */
  onOtherWork: () => void = () => {};
  readonly #deviceStreams = new Map<StreamHandle, DeviceStream>();
  readonly #ownStreams = new Map<number, DeviceStream>();
  readonly #markers = new Map<EventHandle, Marker>();
  readonly #busy = new Set<DeviceStream>();
  /** Where each stream last gave memory back to a pool, and the streams that have waited for it. */
  readonly #frees = new Map<DeviceStream, { marker: Marker; seenBy: Set<DeviceStream> }>();

  /** With `isSerial`, each device has one stream, and only one of them works at a time. */
  constructor(
    private readonly device: Device,
    private readonly gpus: Gpus,
    private readonly model: Model,
    private readonly isSerial: boolean,
    private watchdogMs: number,
  ) {}

  of(event: StreamEvent): DeviceStream {
    let deviceStream = this.#deviceStreams.get(event.stream);
    if (!deviceStream) {
      const ordinal = this.gpus.replayOrdinal(this.model.deviceOf(this.model.contextOf(event)));
      deviceStream = this.isSerial ? this.ownStream(ordinal) : this.#create(event.stream, ordinal);
      // Stream 0 is no stream, and says nothing about the next event's device.
      if (event.stream !== 0n) this.#deviceStreams.set(event.stream, deviceStream);
    }
    return deviceStream;
  }

  /** A stream for work that no recorded stream did. */
  ownStream(ordinal: number): DeviceStream {
    if (!this.#ownStreams.has(ordinal)) {
      this.device.select(ordinal);
      this.#ownStreams.set(ordinal, {
        handle: this.device.createStream(false, 0),
        ordinal,
        isBlocking: false,
      });
    }
    return this.#ownStreams.get(ordinal)!;
  }

  /** Call it before queueing work. Returns the stream to queue it on. */
  use(deviceStream: DeviceStream): ReplayStreamHandle {
    this.onOtherWork();
    if (!this.#busy.has(deviceStream)) {
      if (this.isSerial) this.waitForAll();
      this.#busy.add(deviceStream);
    }
    this.device.select(deviceStream.ordinal);
    return deviceStream.handle;
  }

  destroy(stream: StreamHandle): void {
    const deviceStream = this.#deviceStreams.get(stream);
    this.#deviceStreams.delete(stream);
    if (!deviceStream || this.isSerial || deviceStream.handle === 0n) return;
    this.wait(deviceStream);
    const freed = this.#frees.get(deviceStream);
    if (freed) this.device.destroyEvent(freed.marker.handle);
    this.#frees.delete(deviceStream);
    this.device.destroyStream(deviceStream.handle);
  }

  record(id: EventHandle, deviceStream: DeviceStream): void {
    const marker = this.markerOn(id, deviceStream);
    if (marker) this.device.recordEvent(marker.handle, this.use(deviceStream));
  }

  /** The stand-in for an event, if it has been needed yet. */
  marker(id: EventHandle): Marker | undefined {
    return this.#markers.get(id);
  }

  /** One that the deviceStream can record. A serial replay needs none. */
  markerOn(id: EventHandle, { ordinal }: DeviceStream): Marker | undefined {
    if (!this.isSerial && this.#markers.get(id)?.ordinal !== ordinal) {
      this.destroyMarker(id);
      this.device.select(ordinal);
      this.#markers.set(id, { handle: this.device.createEvent(false), ordinal });
    }
    return this.#markers.get(id);
  }

  holdUntil(deviceStream: DeviceStream, id: EventHandle): void {
    const marker = this.#markers.get(id);
    if (marker) this.device.waitEvent(this.use(deviceStream), marker.handle);
  }

  destroyMarker(id: EventHandle): void {
    const marker = this.#markers.get(id);
    if (marker) this.device.destroyEvent(marker.handle);
    this.#markers.delete(id);
  }

  /** A pool hands one stream's memory to another through dependencies that no call shows. */
  noteFree(deviceStream: DeviceStream): void {
    if (this.isSerial) return;
    const stream = this.use(deviceStream);
    const marker = this.#frees.get(deviceStream)?.marker ??
      { handle: this.device.createEvent(false), ordinal: deviceStream.ordinal };
    this.device.recordEvent(marker.handle, stream);
    this.#frees.set(deviceStream, { marker, seenBy: new Set([deviceStream]) });
  }

  holdUntilFrees(deviceStream: DeviceStream): void {
    for (const { marker, seenBy } of this.#frees.values()) {
      if (!seenBy.has(deviceStream)) this.device.waitEvent(this.use(deviceStream), marker.handle);
      seenBy.add(deviceStream);
    }
  }

  waitForMarker(id: EventHandle): void {
    this.onOtherWork();
    const marker = this.#markers.get(id);
    if (marker) this.#poll(() => this.device.isReached(marker.handle));
  }

  /** It throws a `Hang` after `limitMs`. */
  wait(deviceStream: DeviceStream, limitMs = this.watchdogMs): void {
    const isImplied = (other: DeviceStream): boolean =>
      deviceStream.handle === 0n && other.isBlocking && other.ordinal === deviceStream.ordinal;
    this.#waitFor((other) => other === deviceStream || isImplied(other), limitMs);
  }

  waitForAll(): void {
    this.#waitFor(() => true);
  }

  /** Runs `work` with a watchdog that fires no later than this, unless the watchdog is off. */
  withWatchdog(limitMs: number, work: () => void): void {
    const usualMs = this.watchdogMs;
    this.watchdogMs = Math.min(usualMs, limitMs);
    try {
      work();
    } finally {
      this.watchdogMs = usualMs;
    }
  }

  /** Waits for all streams, but no longer than this for each. Returns whether they are idle. */
  endsWithin(limitMs: number): boolean {
    try {
      this.#waitFor(() => true, limitMs);
      return true;
    } catch (error) {
      if (error instanceof Hang) return false;
      throw error;
    }
  }

  #waitFor(isWanted: (deviceStream: DeviceStream) => boolean, limitMs = this.watchdogMs): void {
    if (this.#busy.size === 0) return;
    this.onOtherWork();
    for (const deviceStream of this.#busy) {
      if (!isWanted(deviceStream)) continue;
      this.device.select(deviceStream.ordinal);
      this.#poll(() => this.device.isIdle(deviceStream.handle), limitMs);
      this.#busy.delete(deviceStream);
    }
    if (this.#busy.size === 0) this.onIdle();
  }

  /** Asks rather than blocks, so that a kernel that never ends can be named. */
  #poll(isDone: () => boolean, limitMs = this.watchdogMs): void {
    for (const start = performance.now(); !isDone();) {
      const waited = performance.now() - start;
      // This process may have been kept waiting since it asked.
      if (limitMs > 0 && waited > limitMs && !isDone()) throw new Hang();
      if (waited < SPIN_MS) continue;
      Atomics.wait(sleeper, 0, 0, Math.min(waited / 50, 5));
      this.onLongWait();
    }
  }

  #create(id: StreamHandle, ordinal: number): DeviceStream {
    if (id === 0n) return this.ownStream(ordinal);
    if (isLegacyStream(id)) return { handle: 0n, ordinal, isBlocking: true };
    const { isBlocking, priority } = this.model.streams.get(id) ??
      { isBlocking: true, priority: 0 };
    this.device.select(ordinal);
    return { handle: this.device.createStream(isBlocking, priority), ordinal, isBlocking };
  }
}
