/** Replays each event that is neither a kernel nor a graph. */
import { callName, type CopyEvent, type Event, isDefaultStream } from "../trace/mod.ts";
import type { HostWrites } from "./host_writes.ts";
import type { Replayer, ReplayInput } from "./replayer.ts";
import { restoreGlobal } from "./restored_globals.ts";

export class Performer {
  constructor(
    private readonly replayer: Replayer,
    private readonly hostWrites: HostWrites,
    private readonly input: ReplayInput,
  ) {}

  perform(event: Event): void {
    const { device, gpus, model, streams, backing, transfers, modules, readbacks } = this.replayer;
    switch (event.op) {
      case "upload":
        return transfers.upload(event, streams.laneOf(event));
      case "restoreGlobal":
        return restoreGlobal(this.replayer, this.input.payloads, event);
      case "copy":
        return this.#copy(event);
      case "fill":
        return transfers.fill(event, streams.laneOf(event));
      case "readback":
        return readbacks.read(event, streams.laneOf(event));
      case "readbackResult":
        return readbacks.expect(event.ticket, event.content);
      case "hostWrite":
        return this.hostWrites.write(event);
      case "hostCall":
        // The program may learn from the function that the stream has got this far.
        streams.wait(streams.laneOf(event));
        return this.hostWrites.call(event.ticket);
      case "recordEvent":
        return streams.record(event.marker, streams.laneOf(event));
      case "waitEvent":
        return streams.holdUntil(streams.laneOf(event), event.marker);
      case "createEvent":
      case "destroyEvent":
        return streams.destroyMarker(event.marker);
      case "createStream":
      case "destroyStream":
        return streams.destroy(event.stream);
      case "syncStream":
        return this.#sync(event, () => streams.wait(streams.laneOf(event)));
      case "syncEvent":
        return this.#sync(event, () => streams.waitForMarker(event.marker));
      case "syncContext":
        return this.#sync(event, () => streams.waitForAll());
      case "allocate":
        if (event.memory === "pinned" || event.memory === "registered" || event.bytes === 0) return;
        if (event.stream !== 0n) streams.holdUntilFrees(streams.laneOf(event));
        return backing.allocate(event);
      case "free":
        if (event.stream !== 0n) return streams.noteFree(streams.laneOf(event));
        streams.waitForAll();
        return backing.trimAround(event.address);
      case "expose":
        if (model.code.globals.containing(event.address)) return;
        return backing.ensure(event, model.deviceOf(event.context));
      case "createPhysical":
        return backing.createPhysical(event);
      case "retainPhysical":
      case "releasePhysical":
        return backing.countPhysical(event.physical, event.op === "retainPhysical" ? 1 : -1);
      case "map":
        return backing.map(event);
      case "unmap":
        return backing.unmap(event);
      case "kernelAttribute":
        streams.onOtherWork();
        return modules.setAttribute(event.kernel, event.attribute, event.value);
      case "unloadModule":
        streams.waitForAll();
        return modules.unload((module) => module === event.id);
      case "destroyContext":
        streams.waitForAll();
        modules.unload((_, context) => context === event.id);
        return backing.trim();
      case "setLimit":
        streams.onOtherWork();
        device.select(gpus.standIn(model.deviceOf(event.context)));
        return device.setLimit(event.limit, event.value);
    }
  }

  /** A copy between contexts that names no stream is ordered with the work of both. */
  #copy(event: CopyEvent): void {
    const { model, streams, transfers } = this.replayer;
    const [from, to] = [event.source, event.target].map((at) => model.memory.segmentAt(at));
    const isBarrier = isDefaultStream(event.stream) && from && to &&
      (from.device !== to.device || from.context * to.context !== 0 && from.context !== to.context);
    if (isBarrier) streams.waitForAll();
    transfers.copy(event, streams.laneOf(event));
    if (isBarrier) streams.waitForAll();
  }

  #sync(event: Event, wait: () => void): void {
    const { options, log } = this.input;
    if (options.skipDeviceSync && event.op !== "syncEvent") return;
    if (options.traceSync) log(`event ${event.number}: ${callName(event)} begins`);
    wait();
    if (options.traceSync) log(`event ${event.number}: ${callName(event)} is done`);
  }
}
