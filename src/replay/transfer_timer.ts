/** Times a copy or a fill alone, by a run of its own just before the replay's. */
import type { Event } from "../trace/mod.ts";
import type { Replayer } from "./replayer.ts";
import type { Lane } from "./streams.ts";
import { sourceOf, spansOf, targetOf, volumeOf } from "./transfers.ts";

export class TransferTimer {
  readonly #events = new Map<number, [bigint, bigint]>();

  /** The replay must be serial. */
  constructor(private readonly replayer: Replayer) {}

  /** In milliseconds. Undefined for other events, and where a second run could change a result. */
  time(event: Event): number | undefined {
    if (event.status !== 0 || !("width" in event)) return undefined;
    const { device, streams } = this.replayer;
    const lane = streams.laneOf(event);
    const run = this.#runOf(event, lane);
    if (!run) return undefined;
    streams.waitForAll();
    const stream = streams.use(lane);
    if (!this.#events.has(lane.ordinal)) {
      this.#events.set(lane.ordinal, [device.createEvent(true), device.createEvent(true)]);
    }
    const [start, end] = this.#events.get(lane.ordinal)!;
    device.recordEvent(start, stream);
    run(streams.use(lane));
    device.recordEvent(end, streams.use(lane));
    streams.wait(lane);
    return device.millisecondsBetween(start, end);
  }

  #runOf(event: Event, lane: Lane): ((stream: bigint) => void) | undefined {
    const { device, transfers } = this.replayer;
    if (event.op === "fill") return () => transfers.fill(event, lane);
    if (event.op === "copy") {
      const { read, written } = spansOf(event);
      const overlaps = Math.abs(read!.address - written.address) <
        (read!.address < written.address ? read!.bytes : written.bytes);
      return overlaps ? undefined : () => transfers.copy(event, lane);
    }
    if (event.op !== "upload" && event.op !== "readback" || volumeOf(event) === 0) return undefined;
    // Filled, so that its pages exist before the clock starts.
    const bytes = new Uint8Array(volumeOf(event)).fill(1);
    const place = transfers.place(event.op === "upload" ? targetOf(event) : sourceOf(event), event);
    return (stream) =>
      device[event.op === "upload" ? "upload" : "download"](place, event, bytes, stream);
  }
}
