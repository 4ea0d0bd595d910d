/** What trials on one device share. Its addresses are replay's, unless they are said to be recorded. */
import type { ReplayAddress } from "../../../ffi/brands.ts";
import { linear, oneRow } from "../../../ffi/device.ts";
import { type Block, Memory, rangeOf, type Segment } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { RecordedAddress } from "../../trace/mod.ts";
import type { KernelRun } from "../inspector.ts";
import { type ReplayRange, roundUp } from "../memory/address_map.ts";
import type { Piece } from "../memory/backing.ts";
import type { Replayer } from "../replayer.ts";
import type { DeviceStream } from "../streams/streams.ts";
import { ANSWERS_BYTES, Jobs, SCAN_RANGES } from "./jobs.ts";
import { Measures } from "./measures.ts";
import { type Mirror, mirror } from "./mirror.ts";
import { ModuleVariables } from "./module_variables.ts";
import { BUFFER_BYTES, Relocation, type RelocationPlan } from "./relocation.ts";
import { Scratch } from "./scratch.ts";
import { GAP_BYTES, Slots } from "./slots.ts";
import { shareLimit } from "./spare_memory.ts";
import { followPointers, type Reached } from "./stored_pointers.ts";

const DELAY_BYTES = 64 << 20;
/** A small program's replay may grow to this, since copies that stay make the guard faster. */
const SMALL_REPLAY_BYTES = 16 * 2 ** 30;

export class TrialContext {
  /** Gives back the slots that were retained, when memory is short. */
  onRelease: () => void = () => {};
  readonly jobs: Jobs;
  readonly slots: Slots;
  readonly scratch: Scratch;
  readonly variables: ModuleVariables;
  readonly pageBytes: number;
  /** How far from a slot nothing else is mapped. */
  readonly gapBytes = GAP_BYTES;
  readonly freeBytes: number;
  /** What trials may keep between launches: a tenth of the program's peak, or more if that is small. */
  readonly spareBytes: number;
  #timers: [bigint, bigint] | undefined;
  #delay: number | undefined;
  #measures: Measures | undefined;
  #buffer: ReplayAddress | undefined;

  constructor(private readonly replayer: Replayer, private readonly deviceStream: DeviceStream) {
    const { device, streams, addresses } = replayer;
    device.select(deviceStream.ordinal);
    this.pageBytes = device.pageBytes;
    this.freeBytes = device.freeBytes();
    const { peakBytes } = replayer;
    this.spareBytes = Math.max(peakBytes / 10, SMALL_REPLAY_BYTES - peakBytes);
    this.slots = new Slots(device, deviceStream.ordinal, () => this.jobs.collect());
    this.scratch = new Scratch(device, this.slots, () => this.jobs.collect());
    shareLimit(this.slots, this.scratch, this.spareBytes);
    const answers = this.slots.claim(ANSWERS_BYTES);
    this.slots.map(answers, roundUp(ANSWERS_BYTES, device.pageBytes));
    const stream = { use: () => streams.use(deviceStream), wait: () => streams.wait(deviceStream) };
    this.jobs = new Jobs(device, stream, answers, addresses.cover(SCAN_RANGES));
    this.variables = new ModuleVariables(replayer.modules, this);
  }

  get measures(): Measures {
    return this.#measures ??= new Measures(this.replayer, this.deviceStream, this);
  }

  /** Call it before each launch's trials. */
  clear(): void {
    this.slots.giveAllBack();
    this.scratch.giveAllBack();
  }

  get ordinal(): number {
    return this.deviceStream.ordinal;
  }

  get hasAliases(): boolean {
    return this.replayer.backing.hasAliases;
  }

  releaseMemory(): void {
    this.onRelease();
    this.clear();
    this.jobs.collect();
    this.slots.releaseIdle();
    this.scratch.releaseUnused();
  }

  launch(run: KernelRun, parameters: Uint8Array): void {
    this.jobs.submit();
    const { streams, textures } = this.replayer;
    textures.preservingSurfaces(
      this.deviceStream,
      () => run.loaded.launch(run.event, parameters, streams.use(this.deviceStream), true),
    );
  }

  /** Runs a launch alone, waits, and returns its milliseconds on the device. */
  time(run: KernelRun): number {
    const { device, streams } = this.replayer;
    // Work ahead of the first event keeps the host's time to queue the launch out of the figure.
    this.jobs.submit();
    this.#delay ??= this.slots.claim(DELAY_BYTES);
    if (!this.#timers) this.slots.map(this.#delay, DELAY_BYTES);
    const [start, end] = this.#timers ??= [device.createEvent(true), device.createEvent(true)];
    this.jobs.scan(this.#delay, DELAY_BYTES);
    this.jobs.submit();
    this.replayer.textures.preservingSurfaces(this.deviceStream, () => {
      device.recordEvent(start, streams.use(this.deviceStream));
      this.launch(run, run.parameters);
      device.recordEvent(end, streams.use(this.deviceStream));
    });
    this.jobs.collect();
    return device.millisecondsBetween(start, end);
  }

  /** Waits, and returns the bytes. */
  read({ address, bytes }: ReplayRange): Uint8Array {
    this.jobs.collect();
    return this.replayer.transfers.download(linear(address), oneRow(bytes), this.deviceStream);
  }

  write(address: ReplayAddress, bytes: Uint8Array): void {
    this.jobs.submit();
    const { device, streams } = this.replayer;
    device.upload(linear(address), oneRow(bytes.length), bytes, streams.use(this.deviceStream));
    this.jobs.collect();
  }

  get memory(): Memory {
    return this.replayer.model.memory;
  }

  /** The memory behind the textures that a launch's arguments seem to name. */
  texturedBy({ event }: KernelRun): ReplayRange[] {
    const named = this.replayer.model.textures.namedBy(event);
    return named.flatMap(({ texture: { created } }) => created.array ? [] : this.locate(created));
  }

  /** The live block at a recorded address. */
  blockAt(recorded: RecordedAddress): Block | undefined {
    return this.replayer.model.memory.ownerAt(recorded);
  }

  segmentAt(recorded: RecordedAddress): Segment | undefined {
    return this.replayer.model.memory.segmentAt(recorded);
  }

  /** The parts of a recorded range that have memory. */
  locate(recorded: Range): ReplayRange[] {
    const { backing, addresses } = this.replayer;
    return backing.partsOf(recorded).map(({ address, bytes }) => ({
      address: addresses.translate(address),
      bytes,
    }));
  }

  /** What a kernel can write with no block among its arguments. */
  globalsOf(run: KernelRun): ReplayRange[] {
    return [...this.replayer.modules.writable(run.kernel.module!, run.context), ...run.globals];
  }

  /**
   * The blocks that a run can reach through stored pointers, directly or through each other: from
   * these ranges, and from the globals that the program has looked up, constants among them.
   */
  follow(run: KernelRun, ranges: ReplayRange[]): Reached {
    return followPointers(this.replayer, this, run, ranges);
  }

  /** What a run can touch through its arguments and its module. */
  directReachOf(run: KernelRun): ReplayRange[] {
    const homes = new Set(run.references.map(rangeOf));
    return [...[...homes].flatMap((home) => this.locate(home)), ...this.globalsOf(run)];
  }

  /** That, and what it can touch through stored pointers. Waits. */
  reachOf(run: KernelRun): ReplayRange[] {
    const direct = this.directReachOf(run);
    const isNew = ({ address }: ReplayRange): boolean =>
      direct.every((it) => it.address !== address);
    return [...direct, ...this.follow(run, direct).ranges.filter(isNew)];
  }

  /** The physical memory that lies wholly inside a recorded range. */
  piecesIn(recorded: Range): Piece<ReplayAddress>[] {
    const { backing, addresses } = this.replayer;
    return backing.piecesIn(recorded).map((it) => (
      { ...it, address: addresses.translate(it.address) }
    ));
  }

  /** Maps a place for a range's bytes. They are not moved yet. */
  relocate(plan: RelocationPlan): Relocation {
    return new Relocation(this.replayer.device, this, plan);
  }

  /** Memory through which relocations shift their bytes. It is never released. */
  buffer(): ReplayAddress {
    if (this.#buffer === undefined) {
      const address = this.slots.claim(BUFFER_BYTES);
      this.slots.map(address, BUFFER_BYTES);
      this.#buffer = address;
    }
    return this.#buffer;
  }

  /** Copies `ranges` to addresses whose low halves are those of the originals plus `lowShift`. */
  mirror(ranges: ReplayRange[], lowShift: number): Mirror {
    return mirror(this.replayer.device, this, ranges, lowShift);
  }
}
