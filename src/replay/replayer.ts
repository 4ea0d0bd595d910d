/** The event loop. */
import { kernelNames } from "../../ffi/bridge.ts";
import { type Device, DeviceError, linear, oneRow } from "../../ffi/device.ts";
import { openDevice } from "../../ffi/open.ts";
import { type Graph, type GraphNode, Model, type Survey } from "../model/mod.ts";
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
import { HeldStreams, isMet } from "./held_streams.ts";
import { HostWrites } from "./host_writes.ts";
import type { Inspector, KernelRun } from "./inspector.ts";
import { Launcher } from "./launcher.ts";
import { Modules } from "./modules.ts";
import { neededEvents } from "./needed_events.ts";
import type { ReplayOptions } from "./options.ts";
import { Performer } from "./performer.ts";
import { MissingMemory, Pointers } from "./pointers.ts";
import { Readbacks } from "./readbacks.ts";
import { refusedCalls } from "./refused_calls.ts";
import { Repeats } from "./repeats.ts";
import { serialOrder } from "./serial_order.ts";
import { type Lane, Streams } from "./streams.ts";
import { StrandedStreams, type Unfinished } from "./stranded_streams.ts";
import { type Receiver, Substitutes } from "./substitutes.ts";
import { Transfers } from "./transfers.ts";
import { nodeEvent, WholeGraphs } from "./whole_graphs.ts";
import { Workbench } from "./workbench.ts";

const MIN_WATCHDOG_MS = 60_000;
/** How many times the whole recording's length a single wait may take. */
const WATCHDOG_FACTOR = 10;
const RECENT_RUNS = 8;

/** An event could not be replayed, so what follows would mean nothing. */
export class ReplayStopped extends Error {}

function isFailureOfEvent(error: unknown): error is Error {
  return [DeviceError, MissingMemory, MissingPayload].some((kind) => error instanceof kind);
}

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
  readonly substitutes: Substitutes;
  readonly watchdogMs: number;
  /** The events that were passed over with `continueOnError`, and why. */
  readonly failures: string[] = [];
  /** The last few kernel runs, oldest first. */
  readonly recentRuns: KernelRun[] = [];
  readonly #performer: Performer;
  readonly #wholeGraphs: WholeGraphs;
  readonly #held: HeldStreams;
  readonly #stranded: StrandedStreams;
  readonly #lastLanes = new WeakMap<Graph, Lane>();
  readonly #workbenches = new Map<number, Workbench>();
  readonly #startedIn: number;
  #inspector!: Inspector;
  #reached = 0;
  readonly #failed = new Set<number>();

  constructor(private readonly input: ReplayInput) {
    const { survey, payloads, regions, options } = input;
    const start = performance.now();
    const device = this.device = openDevice(survey.process?.vendor, options.driver);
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
    const repeats = options.expandGraphs ? undefined : new Repeats(device, streams);
    this.launcher = new Launcher(modules, pointers, streams, model, repeats);
    const hostWrites = new HostWrites(
      device,
      gpus,
      transfers,
      this.readbacks,
      streams,
      payloads,
      survey,
    );
    this.#performer = new Performer(this, hostWrites, input);
    this.#wholeGraphs = new WholeGraphs(this, hostWrites, payloads);
    this.#held = new HeldStreams(model, (event) => this.#isSatisfied(event));
    this.substitutes = new Substitutes(survey.deliveries, model, payloads);
    this.#stranded = new StrandedStreams(model);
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

  /** The first work whose results the recording never got. */
  get unfinished(): Unfinished | undefined {
    return this.#stranded.unfinished;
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
    const refused = refusedCalls(this.input.chunk, this.input.survey);
    using reader = new EventReader(this.input.chunk, neededEvents(options, this.input.survey));
    for (let event; (event = reader.next()) && !inspector.isDone?.(event);) {
      this.#reached = event.number;
      // Reading the clock would cost more than such an event does.
      if (event.op !== "allocateBlock" && event.op !== "freeBlock") progress(event.number);
      if (refused.size > 0) event.status = refused.get(event.number) ?? event.status;
      if (options.verbose) {
        log(`event ${event.number}: ${callName(event)} ${JSON.stringify(describeEvent(event))}`);
      }
      this.#guarded(event, this.#step);
      if (options.syncAfterEvent) this.streams.waitForAll();
    }
    this.#held.finish();
    inspector.finish?.();
    this.streams.waitForAll();
  }

  #guarded(event: Event, step: (event: Event) => void): void {
    try {
      step(event);
    } catch (error) {
      if (!isFailureOfEvent(error)) throw error;
      const message = `event ${event.number} (${
        callName(event)
      }) cannot be replayed: ${error.message}`;
      if (!this.input.options.continueOnError) throw new ReplayStopped(message);
      // All the nodes of a graph share their launch's number.
      if (!this.#failed.has(event.number)) this.failures.push(message);
      this.#failed.add(event.number);
    }
  }

  readonly #step = (event: Event): void => {
    if (this.#held.isActive) this.#held.before(event);
    if (event.op === "destroyGraph" && event.status === 0) {
      const graph = this.model.graphs.executables.get(event.graph);
      if (graph) this.#wholeGraphs.destroy(graph);
    }
    this.model.apply(event);
    if (event.status === 0) this.#submit(event);
    else this.#inspector.event?.(event);
  };

  /** Arguments are resolved now, against the blocks that are live, even if the work must be held. */
  #submit(event: Event, node?: { index: number; bounds: GraphNode["bounds"] }): void {
    if (this.#stranded.unfinished && this.#stranded.swallows(event)) return;
    switch (event.op) {
      case "launchGraph":
        return this.#launchGraph(event);
      case "substitute":
        return void this.substitutes.launches[event.own ? "own" : "collective"]++;
      case "collective":
      case "receive":
        return this.#receive(event, node !== undefined);
      case "delivery":
        return;
    }
    const run = event.op === "launch" ? this.#prepare(event, node) : undefined;
    if (event.op !== "waitValue" && !this.#held.isActive) return this.#perform(event, run);
    this.#hold(event, run);
  }

  #hold(event: Event, run: KernelRun | undefined): void {
    this.#held.submit(event, () => this.#guarded(event, () => this.#perform(event, run)));
  }

  #receive(event: Receiver, isNode: boolean): void {
    const uploads = this.substitutes.uploadsFor(event);
    if (uploads) uploads.forEach((upload) => this.#submit(upload));
    else this.#stranded.strand(event, isNode && this.input.survey.deviceError !== undefined);
  }

  #perform(event: Event, run: KernelRun | undefined): void {
    if (run) return this.#launch(run);
    this.#inspector.event?.(event);
    this.#performer.perform(event);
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
    // A graph never overlaps itself, even on two streams.
    const [lane, lastLane] = [this.streams.laneOf(launch), this.#lastLanes.get(graph)];
    if (lastLane && lastLane !== lane) this.streams.wait(lastLane);
    this.#lastLanes.set(graph, lane);
    const isWhole = this.#runWhole(graph, launch, lane);
    const { options, log } = this.input;
    if (options.verbose) log(`event ${launch.number}: runs ${isWhole ? "whole" : "node by node"}`);
    if (isWhole) return;
    for (const index of serialOrder(graph)) {
      const { work, bounds, isEnabled } = graph.nodes[index];
      if (!isEnabled || work.op === "launchGraph") continue;
      const event = nodeEvent(work, launch);
      this.model.applyWork(event);
      this.#guarded(event, () => this.#submit(event, { index, bounds }));
    }
  }

  #runWhole(graph: Graph, launch: LaunchGraphEvent, lane: Lane): boolean {
    const { expandGraphs, continueOnError } = this.input.options;
    if (expandGraphs || this.#held.isActive || !this.#wholeGraphs.canRun(graph)) return false;
    try {
      return this.#wholeGraphs.run(graph, launch, lane);
    } catch (error) {
      // One by one, the nodes that are sound still run.
      if (continueOnError && isFailureOfEvent(error)) return false;
      throw error;
    }
  }

  /** A word that cannot be read holds nothing back. */
  #isSatisfied(event: WaitValueEvent): boolean {
    let isSatisfied = true;
    this.#guarded(event, () => {
      const extent = oneRow(Math.min(event.bytes, 8));
      const word = new Uint8Array(8);
      this.streams.waitForAll();
      const source = this.transfers.place(linear(event.address), extent);
      word.set(this.transfers.download(source, extent, this.streams.laneOf(event)));
      isSatisfied = isMet(event, new DataView(word.buffer).getBigUint64(0, true));
    });
    return isSatisfied;
  }
}
