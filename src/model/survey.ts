/** What has to be known about a whole chunk before its first event is replayed. */
import { type Range, RangeMap } from "../regions/mod.ts";
import { tally } from "../support/format.ts";
import {
  type BatchReader,
  callName,
  type Chunk,
  type DeviceEvent,
  type Event,
  EventReader,
  type HostWriteEvent,
  OPERATION_IDS,
  type ProcessEvent,
} from "../trace/mod.ts";
import { Stacks } from "./stacks.ts";

/** The bulk of a trace. Their headers are enough. */
const COUNTED_ONLY = new Set<number>([
  OPERATION_IDS.launch,
  OPERATION_IDS.allocateBlock,
  OPERATION_IDS.freeBlock,
  OPERATION_IDS.copy,
  OPERATION_IDS.fill,
  OPERATION_IDS.readbackResult,
  OPERATION_IDS.recordEvent,
  OPERATION_IDS.waitEvent,
]);

/** CUDA's errors that end a context: a bad access, instruction or stack, a timeout, an assertion. */
const DEVICE_ERRORS = new Set([700, 702, 710, 714, 715, 716, 717, 718, 719, 721]);

export class Survey {
  process: ProcessEvent | undefined;
  exitCode: number | undefined;
  readonly devices: DeviceEvent[] = [];
  readonly stacks = new Stacks();
  readonly kernelNames = new Map<number, string>();
  readonly notes = new Set<string>();
  /** By name. */
  readonly unsupported: Record<string, number> = {};
  readonly failedCalls: Record<string, number> = {};
  /** The first call that reported a fault on the device. */
  deviceError: { event: number; status: number; call: string } | undefined;
  /** Every range that replay has to give an address. They may overlap. */
  readonly ranges = new RangeMap<Range>();
  /** The host memory among them. */
  readonly exposed = new RangeMap<Range>();
  /** The most device memory that was allocated at once, by ordinal. */
  readonly peakBytes = new Map<number, number>();
  /** What each run of a host function wrote, by `<ticket>.<run>`. */
  readonly hostFunctionWrites = new Map<string, HostWriteEvent[]>();
  /** Changes to host memory that were seen while the device was using it, or just after. */
  readonly writesInFlight: HostWriteEvent[] = [];
  /** The tickets of uploads whose source changed before the program had waited. */
  readonly changedSources = new Set<number>();
  /** The last event at which the program saw the device finish something, and without error. */
  lastWait = -1;
  events = 0;
  uploadedBytes = 0;
  startTime = 0;
  readonly endTime: number;
  /** Why the events end early. */
  readonly damage: string | undefined;

  readonly #counts = new Float64Array(1 << 16);
  readonly #live = new Map<number | bigint, { device: number; bytes: number }>();
  readonly #liveBytes = new Map<number, number>();

  /** `visit` sees the events that are decoded, which include all that have a stored payload. */
  constructor(chunk: Chunk, visit?: (event: Event, bytesRead: number) => void) {
    using reader = new EventReader(chunk, (header) => this.#count(header));
    for (const event of reader) {
      this.#note(event);
      visit?.(event, reader.bytesRead);
    }
    this.endTime = reader.time;
    this.damage = reader.damage;
  }

  /** How many events of this operation succeeded. */
  count(op: Event["op"]): number {
    return this.#counts[OPERATION_IDS[op]];
  }

  #count(header: BatchReader): boolean {
    if (this.events++ === 0) this.startTime = header.time;
    if (header.status !== 0) return true;
    this.#counts[header.operation]++;
    return !COUNTED_ONLY.has(header.operation);
  }

  #note(event: Event): void {
    if (event.status !== 0) {
      const { number, status } = event;
      tally(this.failedCalls, callName(event));
      if (DEVICE_ERRORS.has(status)) {
        this.deviceError ??= { event: number, status, call: callName(event) };
      }
      return;
    }
    switch (event.op) {
      case "process":
        return void (this.process = event);
      case "exit":
        return void (this.exitCode = event.code);
      case "device":
        return void this.devices.push(event);
      case "frame":
      case "frameSource":
        return this.stacks.add(event);
      case "kernel":
        if (event.module === 0) tally(this.unsupported, "a kernel whose code was not seen");
        return void this.kernelNames.set(event.id, event.name);
      case "note":
        return void this.notes.add(event.text);
      case "unsupported":
        return tally(this.unsupported, event.name);
      case "readback":
        return void (event.ticket === 0 && (this.lastWait = event.number));
      case "syncStream":
      case "syncEvent":
      case "syncContext":
        return void (this.lastWait = event.number);
      case "upload":
        return void (this.uploadedBytes += event.content.bytes);
      case "allocate":
        if (event.memory === "pinned" || event.memory === "registered") return;
        widen(this.ranges, event);
        return this.#hold(event.address, event);
      case "createPhysical":
        return this.#hold(event.physical, event);
      case "free":
        return this.#release(event.address);
      case "releasePhysical":
        return this.#release(event.physical);
      case "destroyContext":
        // An underestimate only postpones the message that a trace is too large.
        return [...this.#live.keys()].forEach((key) => this.#release(key));
      case "map":
        return widen(this.ranges, event);
      case "expose":
        widen(this.exposed, event);
        return widen(this.ranges, event);
      case "sourceChanged":
        return void this.changedSources.add(event.ticket);
      case "hostWrite":
        return this.#keepHostWrite(event);
      case "graphNode":
        if (event.work.op === "allocate") widen(this.ranges, event.work);
        if (event.work.op === "unsupported") tally(this.unsupported, event.work.name);
    }
  }

  #keepHostWrite(event: HostWriteEvent): void {
    if (event.ticket === 0 && event.phase === "idle") return;
    const kept = { ...event, content: { ...event.content, data: event.content.data.slice() } };
    if (event.ticket === 0) return void this.writesInFlight.push(kept);
    const key = `${event.ticket}.${event.run}`;
    const writes = this.hostFunctionWrites.get(key) ?? [];
    this.hostFunctionWrites.set(key, writes);
    writes.push(kept);
  }

  #hold(key: number | bigint, { device, bytes }: { device: number; bytes: number }): void {
    this.#live.set(key, { device, bytes });
    const total = (this.#liveBytes.get(device) ?? 0) + bytes;
    this.#liveBytes.set(device, total);
    this.peakBytes.set(device, Math.max(total, this.peakBytes.get(device) ?? 0));
  }

  #release(key: number | bigint): void {
    const held = this.#live.get(key);
    this.#live.delete(key);
    if (held) this.#liveBytes.set(held.device, this.#liveBytes.get(held.device)! - held.bytes);
  }
}

function widen(ranges: RangeMap<Range>, { address, bytes }: Range): void {
  if (bytes > (ranges.get(address)?.bytes ?? 0)) ranges.add({ address, bytes });
}
