/** The event loop. */
import { kernelNames } from "../../ffi/bridge.ts";
import { type Device, linear, oneRow } from "../../ffi/device.ts";
import { openDevice } from "../../ffi/open.ts";
import { Model, type Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import { hex } from "../support/format.ts";
import {
  callName,
  type Chunk,
  describeEvent,
  type Event,
  EventReader,
  type LaunchEvent,
  type Payloads,
  type WaitValueEvent,
} from "../trace/mod.ts";
import { AddressMap } from "./address_map.ts";
import { Backing } from "./backing.ts";
import { EventFailures } from "./event_failures.ts";
import { Gpus } from "./gpus.ts";
import { GraphLauncher } from "./graph_launcher.ts";
import type { NodePlace } from "./graph_nodes.ts";
import { HeldStreams, isMet } from "./held_streams.ts";
import { HostWrites } from "./host_writes.ts";
import type { Inspector, KernelRun } from "./inspector.ts";
import { Launcher } from "./launcher.ts";
import { Modules } from "./modules.ts";
import { neededEvents } from "./needed_events.ts";
import type { ReplayOptions } from "./options.ts";
import { Performer } from "./performer.ts";
import { Pointers } from "./pointers.ts";
import { Readbacks } from "./readbacks.ts";
import { refusedCalls } from "./refused_calls.ts";
import { Repeats } from "./repeats.ts";
import { Streams } from "./streams.ts";
import { StrandedStreams, type Unfinished } from "./stranded_streams.ts";
import { type Receiver, Substitutes } from "./substitutes.ts";
import { Transfers } from "./transfers.ts";
import { WholeGraphs } from "./whole_graphs.ts";
import { Workbench } from "./workbench.ts";

const MIN_WATCHDOG_MS = 60_000;
/** How many times the whole recording's length a single wait may take. */
const WATCHDOG_FACTOR = 10;
const RECENT_RUNS = 8;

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
  readonly failures: EventFailures;
  /** The last few kernel runs, oldest first. */
  readonly recentRuns: KernelRun[] = [];
  readonly #performer: Performer;
  readonly #graphs: GraphLauncher;
  readonly #held: HeldStreams;
  readonly #stranded: StrandedStreams;
  readonly #workbenches = new Map<number, Workbench>();
  readonly #startedIn: number;
  #inspector!: Inspector;
  #reached = 0;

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
    this.failures = new EventFailures(options.continueOnError);
    this.#graphs = new GraphLauncher(this, new WholeGraphs(this, hostWrites, payloads), input);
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
    let event;
    while ((event = reader.next()) && !inspector.isDone?.(event)) {
      this.#reached = event.number;
      // Reading the clock would cost more than such an event does.
      if (event.op !== "allocateBlock" && event.op !== "freeBlock") progress(event.number);
      if (refused.size > 0) event.status = refused.get(event.number) ?? event.status;
      if (options.verbose) {
        log(`event ${event.number}: ${callName(event)} ${JSON.stringify(describeEvent(event))}`);
      }
      this.failures.attempt(event, this.#step);
      if (options.syncAfterEvent) this.streams.waitForAll();
    }
    // An asynchronous readback's result is written after its wait. One that is still held back
    // will run too early, and is not compared.
    const awaited = new Set(this.readbacks.awaitedTickets());
    for (; event && awaited.size > 0; event = reader.next()) {
      if (event.op !== "readbackResult" || !awaited.delete(event.ticket)) continue;
      this.readbacks.expect(event.ticket, event.content);
    }
    this.#held.finish();
    inspector.finish?.();
    this.streams.waitForAll();
  }

  readonly #step = (event: Event): void => {
    if (this.#held.isActive) this.#held.before(event);
    if (event.op === "destroyGraph" && event.status === 0) this.#graphs.destroy(event.graph);
    this.model.apply(event);
    if (event.status === 0) this.#submit(event);
    else this.#inspector.event?.(event);
  };

  readonly #submitNode = (event: Event, node: NodePlace): void => {
    this.failures.attempt(event, () => this.#submit(event, node));
  };

  /** Arguments are resolved now, against the blocks that are live, even if the work must be held. */
  #submit(event: Event, node?: NodePlace): void {
    if (this.#stranded.unfinished && this.#stranded.swallows(event)) return;
    switch (event.op) {
      case "launchGraph":
        return this.#graphs.launch(event, this.#held.isActive, this.#submitNode);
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
    this.#held.submit(event, () => this.failures.attempt(event, () => this.#perform(event, run)));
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
    node?: NodePlace,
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

  /** A word that cannot be read holds nothing back. */
  #isSatisfied(event: WaitValueEvent): boolean {
    let isSatisfied = true;
    this.failures.attempt(event, () => {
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
