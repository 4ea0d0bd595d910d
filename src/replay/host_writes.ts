/** Replays what the host wrote to memory that the device uses in place. */
import { type Device, linear, oneRow } from "../../ffi/device.ts";
import type { Survey } from "../model/mod.ts";
import type { HostWriteEvent, Payloads } from "../trace/mod.ts";
import type { Gpus } from "./gpus.ts";
import type { Readbacks } from "./readbacks.ts";
import type { Streams } from "./streams.ts";
import type { Transfers } from "./transfers.ts";

export class HostWrites {
  readonly #runs = new Map<number, number>();
  /** Writes of host functions that have been replayed, and that the recording has yet to reach. */
  #early: HostWriteEvent[] = [];

  constructor(
    private readonly device: Device,
    private readonly gpus: Gpus,
    private readonly transfers: Transfers,
    private readonly readbacks: Readbacks,
    private readonly streams: Streams,
    private readonly payloads: Payloads,
    private readonly survey: Survey,
  ) {}

  /** A host function is replayed by what it went on to write. */
  call(ticket: number): void {
    const run = this.#runs.get(ticket) ?? 0;
    const writes = this.survey.hostFunctionWrites.get(`${ticket}.${run}`) ?? [];
    this.#runs.set(ticket, run + 1);
    this.#early.push(...writes);
    for (const write of writes) this.#apply(write);
  }

  write(event: HostWriteEvent): void {
    if (event.ticket !== 0) {
      this.#early = this.#early.filter((write) => write.number !== event.number);
      return;
    }
    this.#apply(event);
    // What capture saw here is older than the writes of functions that were still queued.
    for (const write of this.#early) this.#apply(write);
  }

  #apply(event: HostWriteEvent): void {
    const content = this.payloads.read(event.content);
    const extent = oneRow(event.phase === "idle" ? content.length : content.length >>> 1);
    if (extent.width === 0) return;
    const target = this.transfers.place(linear(event.address), extent);
    const lane = this.streams.ownLane(this.gpus.standIn(undefined));
    this.streams.waitForAll();
    let bytes = content;
    if (event.phase !== "idle") {
      bytes = this.transfers.download(target, extent, lane);
      const { written, differing } = merge(
        bytes,
        content.subarray(0, extent.width),
        content.subarray(extent.width),
      );
      // Once the work has finished, the bytes that the device wrote are a result like any other.
      if (event.phase === "finished" && written > 0) {
        const place = {
          address: event.address,
          bytes: extent.width,
          event: event.number,
          stack: 0,
        };
        this.readbacks.judge(place, differing === 0);
      }
    }
    this.device.upload(target, extent, bytes, this.streams.use(lane));
    this.streams.wait(lane);
  }
}

/**
 * While the device is at work, a change may be its own. A byte that replay's device has changed too
 * is left as it is; any other change was the host's, and is applied.
 */
function merge(
  current: Uint8Array,
  before: Uint8Array,
  after: Uint8Array,
): { written: number; differing: number } {
  let [written, differing] = [0, 0];
  for (let at = 0; at < current.length; at++) {
    if (current[at] === before[at]) current[at] = after[at];
    else {
      written++;
      if (current[at] !== after[at]) differing++;
    }
  }
  return { written, differing };
}
