/** The event loop. */
import { kernelNames } from "../../ffi/bridge.ts";
import { CudaDevice } from "../../ffi/cuda/mod.ts";
import { type Device, DeviceError, linear, oneRow } from "../../ffi/device.ts";
import { type GraphNode, Model, type Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import { hex } from "../support/format.ts";
import {
  callName,
  type Chunk,
  describeEvent,
  type Event,
  EventReader,
  type LaunchEvent,
  type LaunchGraphEvent,
  MissingPayload,
  type Payloads,
  type WaitValueEvent,
} from "../trace/mod.ts";
import { AddressMap } from "./address_map.ts";
import { Backing } from "./backing.ts";
import { Gpus } from "./gpus.ts";
import { HeldStreams } from "./held_streams.ts";
import { HostWrites } from "./host_writes.ts";
import type { Inspector, KernelRun } from "./inspector.ts";
import { Launcher } from "./launcher.ts";
import { Modules } from "./modules.ts";
import type { ReplayOptions } from "./options.ts";
import { MissingMemory, Pointers } from "./pointers.ts";
import { Readbacks } from "./readbacks.ts";
import { Streams } from "./streams.ts";
import { Transfers } from "./transfers.ts";
import { Workbench } from "./workbench.ts";

const MIN_WATCHDOG_MS = 60_000;
/** How many times the whole recording's length a single wait may take. */
const WATCHDOG_FACTOR = 10;
const RECENT_RUNS = 8;

/** An event could not be replayed, so what follows would mean nothing. */
export class ReplayStopped extends Error {}

export interface ReplayInput {
  chunk: Chunk;
  survey: Survey;
  payloads: Payloads;
  regions: RegionLog;
  options: ReplayOptions;
  log(message: string): void;
  warn(message: string): void;
  /** Called often, with the number of the event that has been reached. */
  progress(event: number): void;
}

export class Replayer {
  readonly device: Device;
  readonly gpus: Gpus;
  readonly model: Model;
  readonly addresses: AddressMap;
  readonly streams: Streams;
  readonly backing: Backing;
  readonly modules: Modules;
  readonly pointers: Pointers;
  readonly transfers: Transfers;
  readonly readbacks: Readbacks;
  readonly launcher: Launcher;
  readonly watchdogMs: number;
  /** The events that were passed over with `continueOnError`, and why. */
  readonly failures: string[] = [];
  /** The last few kernel runs, oldest first. */
  readonly recentRuns: KernelRun[] = [];
  readonly #hostWrites: HostWrites;
  readonly #held = new HeldStreams((event) => this.#readWord(event));
  readonly #workbenches = new Map<number, Workbench>();
  readonly #startedIn: number;
  #inspector!: Inspector;
  #reached = 0;

  constructor(private readonly input: ReplayInput) {
    const { survey, payloads, regions, options } = input;
    const start = performance.now();
    const device = this.device = new CudaDevice(options.driver);
    const gpus = this.gpus = new Gpus(device, survey, options, input.warn);
    const declared = [...regions.records()].filter((it) =>
      it.kind === "segment" && it.op === "add"
    );
    const addresses = this.addresses = new AddressMap(device, [
      ...survey.ranges.values(),
      ...declared,
    ], options.placement);
    const model = this.model = new Model(regions);
    const recordedMs = (survey.endTime - survey.startTime) / 1e6;
    this.watchdogMs = options.watchdogMs ??
      Math.ceil(Math.max(MIN_WATCHDOG_MS, WATCHDOG_FACTOR * recordedMs));
    const streams = this.streams = new Streams(
      device,
      gpus,
      model,
      options.serial,
      this.watchdogMs,
    );
    const backing = this.backing = new Backing(device, gpus, addresses, streams, model);
    const modules = this.modules = new Modules(device, gpus, model, payloads);
    const pointers = this.pointers = new Pointers(
      device,
      gpus,
      addresses,
      backing,
      modules,
      streams,
      model,
    );
    const transfers = this.transfers = new Transfers(device, pointers, streams, payloads);
    this.readbacks = new Readbacks(device, transfers, backing, streams, survey);
    this.launcher = new Launcher(device, modules, pointers, transfers, streams, model);
    this.#hostWrites = new HostWrites(
      device,
      gpus,
      transfers,
      this.readbacks,
      streams,
      payloads,
      survey,
    );
    streams.onPatience = () => input.progress(this.#reached);
    backing.onPressure = () => this.#workbenches.forEach((workbench) => workbench.releaseMemory());
    this.#startedIn = (performance.now() - start) / 1000;
  }

  /** Starting the driver and loading code. */
  get startupSeconds(): number {
    return this.#startedIn + this.modules.seconds;
  }

  /** Waits for a word in memory that nothing in the trace satisfied. */
  get forcedWaits(): number {
    return this.#held.forced;
  }

  /** For trials of a kernel run. The replay must be serial. */
  workbench({ lane }: KernelRun): Workbench {
    if (!this.#workbenches.has(lane.ordinal)) {
      this.#workbenches.set(lane.ordinal, new Workbench(this, lane));
    }
    return this.#workbenches.get(lane.ordinal)!;
  }

  /** Throws a `DeviceFault`, a `Hang` or a `ReplayStopped` if it cannot reach the end. */
  run(inspector: Inspector): void {
    const { options, log, progress } = this.input;
    this.#inspector = inspector;
    this.streams.onIdle = () => inspector.idle?.();
    this.readbacks.excuses = (range) => inspector.excuses?.(range) ?? false;
    using reader = new EventReader(this.input.chunk);
    for (let event; (event = reader.next()) && !inspector.isDone?.(event);) {
      progress(this.#reached = event.number);
      if (options.verbose) {
        log(`event ${event.number}: ${callName(event)} ${JSON.stringify(describeEvent(event))}`);
      }
      this.#guarded(event, this.#step);
      if (options.syncAfterEvent) this.streams.waitForAll();
    }
    this.#held.force();
    inspector.finish?.();
    this.streams.waitForAll();
  }

  #guarded(event: Event, step: (event: Event) => void): void {
    try {
      step(event);
    } catch (error) {
      if (![DeviceError, MissingMemory, MissingPayload].some((kind) => error instanceof kind)) {
        throw error;
      }
      const message = `event ${event.number} (${callName(event)}) cannot be replayed: ${
        (error as Error).message
      }`;
      if (!this.input.options.continueOnError) throw new ReplayStopped(message);
      this.failures.push(message);
    }
  }

  readonly #step = (event: Event): void => {
    if (this.#held.isActive) this.#held.before(event);
    if (event.op === "destroyGraph" && event.status === 0) {
      const graph = this.model.graphs.executables.get(event.graph);
      if (graph) this.launcher.destroy(graph);
    }
    this.model.apply(event);
    if (event.status === 0) this.#submit(event);
    else this.#inspector.event?.(event);
  };

  /** Arguments are resolved now, against the blocks that are live, even if the work must be held. */
  #submit(event: Event, node?: { index: number; bounds: GraphNode["bounds"] }): void {
    if (event.op === "launchGraph") return this.#launchGraph(event);
    const run = event.op === "launch" ? this.#prepare(event, node) : undefined;
    const mayBeHeld = event.op === "waitValue" || this.#held.isActive;
    if (!mayBeHeld) return run ? this.#launch(run) : this.#perform(event);
    const work = (): void => run ? this.#launch(run) : this.#perform(event);
    if ("stream" in event && event.stream !== 0n && event.op !== "allocate") {
      return this.#held.submit(event, work);
    }
    work();
    this.#held.release();
  }

  #prepare(
    event: LaunchEvent,
    node?: { index: number; bounds: GraphNode["bounds"] },
  ): KernelRun | undefined {
    return this.launcher.prepare(
      event,
      this.streams.laneOf(event),
      this.#inspector.wantsReferences,
      node,
    );
  }

  #launch(run: KernelRun): void {
    const { options, log } = this.input;
    run.position = this.launcher.count++;
    if (this.recentRuns.push(run) > RECENT_RUNS) this.recentRuns.shift();
    if (options.traceKernels) {
      const { number, stream, gridX, gridY, gridZ } = run.event;
      log(
        `event ${number}: ${kernelNames(run.kernel.name).short} on stream ${
          hex(stream)
        }, grid ${gridX}×${gridY}×${gridZ}`,
      );
    }
    this.#inspector.launch(run, () => this.launcher.execute(run, options.serial));
  }

  #launchGraph(launch: LaunchGraphEvent): void {
    const graph = this.model.graphs.executables.get(launch.graph);
    if (!graph) return;
    const { number, stream, context } = launch;
    if (!this.input.options.expandGraphs && !this.#held.isActive && Launcher.canRunWhole(graph)) {
      return this.launcher.runWhole(graph, stream, this.streams.laneOf(launch));
    }
    for (const [index, { work, bounds, isEnabled }] of graph.nodes.entries()) {
      if (!isEnabled || work.op === "launchGraph") continue;
      const event = { ...work, number, stream, context } as Event;
      this.model.applyWork(event);
      this.#submit(event, { index, bounds });
    }
  }

  #perform(event: Event): void {
    const { streams, backing, transfers, modules } = this;
    this.#inspector.event?.(event);
    switch (event.op) {
      case "upload":
        return transfers.upload(event, streams.laneOf(event));
      case "copy":
        return transfers.copy(event, streams.laneOf(event));
      case "fill":
        return transfers.fill(event, streams.laneOf(event));
      case "readback":
        return this.readbacks.read(event, streams.laneOf(event));
      case "readbackResult":
        return this.readbacks.expect(event.ticket, event.content);
      case "hostWrite":
        return this.#hostWrites.write(event);
      case "hostCall":
        return this.#hostWrites.call(event.ticket);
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
        return backing.ensure(event, event.device);
      case "free":
        if (event.stream !== 0n) return streams.noteFree(streams.laneOf(event));
        streams.waitForAll();
        return backing.trimAround(event.address);
      case "expose":
        if (this.model.code.globals.containing(event.address)) return;
        return backing.ensure(event, this.model.deviceOf(event.context));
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
        return modules.setAttribute(event.kernel, event.attribute, event.value);
      case "unloadModule":
        streams.waitForAll();
        return modules.unload((module) => module === event.id);
      case "destroyContext":
        streams.waitForAll();
        modules.unload((_, context) => context === event.id);
        return backing.trim();
      case "setLimit":
        this.device.select(this.gpus.standIn(this.model.deviceOf(event.context)));
        return this.device.setLimit(event.limit, event.value);
    }
  }

  #sync(event: Event, wait: () => void): void {
    const { options, log } = this.input;
    if (options.skipDeviceSync && event.op !== "syncEvent") return;
    if (options.traceSync) log(`event ${event.number}: ${callName(event)} begins`);
    wait();
    if (options.traceSync) log(`event ${event.number}: ${callName(event)} is done`);
  }

  #readWord(event: WaitValueEvent): bigint {
    const extent = oneRow(Math.min(event.bytes, 8));
    const word = new Uint8Array(8);
    this.streams.waitForAll();
    const source = this.transfers.place(linear(event.address), extent);
    word.set(this.transfers.download(source, extent, this.streams.laneOf(event)));
    return new DataView(word.buffer).getBigUint64(0, true);
  }
}
