/** What trials on one device share. Its addresses are replay's, unless they are said to be recorded. */
import { linear, oneRow } from "../../ffi/device.ts";
import { type Block, endOf, type Segment, wordAt } from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import { LOW_HALF, merged, roundDown, roundUp } from "./address_map.ts";
import type { KernelRun } from "./inspector.ts";
import { type Answer, ANSWERS_BYTES, Jobs, SCAN_RANGES } from "./jobs.ts";
import type { Replayer } from "./replayer.ts";
import { Scratch } from "./scratch.ts";
import { GAP_BYTES, Slots } from "./slots.ts";
import type { Lane } from "./streams.ts";

const SCAN_STEP_BYTES = 16 << 20;
const DELAY_BYTES = 64 << 20;
const WATCH_BYTES = 1 << 20;
const VECTOR_BYTES = 16;
const POINTER_BYTES = 8;
/** How far apart the driver puts small variables. */
const VARIABLE_PITCH = 256;

/** Ranges that cover a module's variables, of which libraries have hundreds of tiny ones. */
interface Variables {
  aligned: Range[];
  /** Those that could hold a pointer. */
  wide: Range[];
  /** With the padding between them, which makes a few ranges of many. */
  padded: Range[];
}

/** A copy of some memory, elsewhere, with the same layout. */
export interface Mirror {
  /** Add it to an address to get its copy's. */
  readonly shift: number;
  release(): void;
}

/** Memory that is expected to stay as it is. */
export interface Watch {
  /** For pointers. */
  scans: Answer[];
  /** Compares it with how it was, in the next batch. Call it before the next `watchVariables`. */
  changes(): Answer[];
}

export class Workbench {
  /** Gives back the slots that were retained, when memory is short. */
  onRelease: () => void = () => {};
  readonly jobs: Jobs;
  readonly slots: Slots;
  readonly scratch: Scratch;
  readonly pageBytes: number;
  /** How far from a slot nothing else is mapped. */
  readonly gapBytes = GAP_BYTES;
  readonly freeBytes: number;
  #timers: [bigint, bigint] | undefined;
  #delay: number | undefined;
  /** Taken in turns, since a batch may hold one watch's comparisons and the next one's copies. */
  #watchAreas: number[] | undefined;
  readonly #variableSpans = new WeakMap<Range[], Variables>();

  constructor(private readonly replayer: Replayer, private readonly lane: Lane) {
    const { device, streams, addresses } = replayer;
    device.select(lane.ordinal);
    this.pageBytes = device.pageBytes;
    this.freeBytes = device.freeBytes();
    this.slots = new Slots(device, lane.ordinal, () => this.jobs.collect());
    this.scratch = new Scratch(device, this.slots);
    const answers = this.slots.claim(ANSWERS_BYTES);
    this.slots.map(answers, roundUp(ANSWERS_BYTES, device.pageBytes));
    const stream = { use: () => streams.use(lane), wait: () => streams.wait(lane) };
    this.jobs = new Jobs(device, stream, answers, addresses.cover(SCAN_RANGES));
  }

  /** Call it before each launch's trials. */
  clear(): void {
    this.slots.giveAllBack();
    this.scratch.giveAllBack();
  }

  get hasAliases(): boolean {
    return this.replayer.backing.hasAliases;
  }

  /** Queues a copy of the variables of a run's module. Undefined if they are too large. */
  watchVariables(run: KernelRun): Watch | undefined {
    const { wide, padded } = this.#variables(run);
    if (padded.reduce((sum, range) => sum + range.bytes, 0) > WATCH_BYTES) return undefined;
    if (!this.#watchAreas) {
      const address = this.slots.claim(2 * WATCH_BYTES);
      this.slots.map(address, roundUp(2 * WATCH_BYTES, this.pageBytes));
      this.#watchAreas = [address, address + WATCH_BYTES];
    }
    const [area] = this.#watchAreas.reverse();
    const each = <T>(job: (range: Range, copy: number) => T): T[] => {
      let end = area;
      return padded.map((range) => job(range, (end += range.bytes) - range.bytes));
    };
    each(({ address, bytes }, copy) => this.jobs.copy(address, copy, bytes));
    return {
      scans: wide.map(({ address, bytes }) => this.jobs.scan(address, bytes)),
      changes: () => each(({ address, bytes }, copy) => this.jobs.compare(address, copy, bytes)),
    };
  }

  releaseMemory(): void {
    this.onRelease();
    this.clear();
    this.slots.releaseIdle();
    this.scratch.release();
  }

  launch(run: KernelRun, parameters: Uint8Array): void {
    this.jobs.submit();
    run.loaded.launch(run.event, parameters, this.replayer.streams.use(this.lane), true);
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
    device.recordEvent(start, streams.use(this.lane));
    this.launch(run, run.parameters);
    device.recordEvent(end, streams.use(this.lane));
    this.jobs.collect();
    return device.millisecondsBetween(start, end);
  }

  /** Waits, and returns the bytes. */
  read({ address, bytes }: Range): Uint8Array {
    this.jobs.collect();
    return this.replayer.transfers.download(linear(address), oneRow(bytes), this.lane);
  }

  write(address: number, bytes: Uint8Array): void {
    this.jobs.submit();
    const { device, streams } = this.replayer;
    device.upload(linear(address), oneRow(bytes.length), bytes, streams.use(this.lane));
    this.jobs.collect();
  }

  /** The live block at a recorded address. */
  blockAt(recorded: number): Block | undefined {
    return this.replayer.model.memory.ownerAt(recorded);
  }

  segmentAt(recorded: number): Segment | undefined {
    return this.replayer.model.memory.segmentAt(recorded);
  }

  /** The parts of a recorded range that have memory. */
  locate(recorded: Range): Range[] {
    const { backing, addresses } = this.replayer;
    return backing.partsOf(recorded).map(({ address, bytes }) => ({
      address: addresses.translate(address),
      bytes,
    }));
  }

  /** What a kernel can write with no block among its arguments. */
  globalsOf(run: KernelRun): Range[] {
    return [...this.replayer.modules.writable(run.kernel.module!, run.context), ...run.globals];
  }

  /** Aligned ranges that hold its module's variables. */
  variablesOf(run: KernelRun): Range[] {
    return this.#variables(run).aligned;
  }

  /**
   * The blocks that a run can reach through stored pointers, directly or through each other: from
   * these ranges, and from the globals that the program has looked up, constants among them.
   */
  follow(run: KernelRun, ranges: Range[]): Range[] {
    const { addresses, pointers, model: { memory, code } } = this.replayer;
    const globals = [...code.globals.values()]
      .filter(({ module, context }) => module === run.kernel.module && context === run.context)
      .map(({ address, bytes }) => ({ address: pointers.translate(address), bytes }));
    const found = new Map<number, Range>();
    for (let fresh = [...ranges, ...globals]; fresh.length > 0;) {
      const answers = fresh.map((range) =>
        [range, this.jobs.scan(range.address, range.bytes)] as const
      );
      this.jobs.collect();
      fresh = [];
      for (const [range, { hit }] of answers) {
        for (const word of hit ? this.#words(range.address + hit.address, hit.bytes) : []) {
          const address = addresses.untranslate(word);
          const segment = address === undefined ? undefined : memory.segmentAt(address);
          if (!segment) continue;
          const target = memory.ownerAt(address!) ??
            (segment.isGraphPool ? memory.gapAt(address!, segment) : undefined);
          if (!target || found.has(target.address)) continue;
          found.set(target.address, target);
          fresh.push(...this.locate(target));
        }
      }
    }
    return [...found.values()].flatMap((target) => this.locate(target));
  }

  /** Copies `ranges` to addresses whose low halves are those of the originals plus `lowShift`. */
  mirror(ranges: Range[], lowShift: number): Mirror {
    const { device } = this.replayer;
    const [start, end] = [ranges[0].address, endOf(ranges.at(-1)!)];
    const room = end - start + 2 * LOW_HALF;
    const base = this.slots.claim(room);
    const shift = base - roundDown(start, LOW_HALF) + (lowShift % LOW_HALF + LOW_HALF) % LOW_HALF;
    const mapped: Range[] = [];
    const release = (): void => {
      this.jobs.collect();
      for (const { address, bytes } of mapped) device.unmap(address, bytes);
      this.slots.vacate(base, room);
    };
    try {
      for (
        const pages of merged(
          ranges.map((it) => ({ address: it.address + shift, bytes: it.bytes })),
          this.pageBytes,
        )
      ) {
        this.slots.map(pages.address, pages.bytes);
        mapped.push(pages);
      }
    } catch (error) {
      release();
      throw error;
    }
    for (const { address, bytes } of ranges) this.jobs.copy(address, address + shift, bytes);
    return { shift, release };
  }

  #variables(run: KernelRun): Variables {
    const all = this.replayer.modules.writable(run.kernel.module!, run.context);
    if (!this.#variableSpans.has(all)) {
      this.#variableSpans.set(all, {
        aligned: merged(all, VECTOR_BYTES),
        wide: merged(all.filter(({ bytes }) => bytes >= POINTER_BYTES), VECTOR_BYTES),
        padded: merged(all, VARIABLE_PITCH),
      });
    }
    return this.#variableSpans.get(all)!;
  }

  /** The words in a range that are small enough to be addresses. */
  *#words(address: number, bytes: number): Iterable<number> {
    for (let at = 0; at < bytes; at += SCAN_STEP_BYTES) {
      const data = this.read({
        address: address + at,
        bytes: Math.min(bytes - at, SCAN_STEP_BYTES),
      });
      for (let offset = 0; offset + 8 <= data.length; offset += 8) {
        const isAddress = (data[offset + 7] | data[offset + 6]) === 0 &&
          (data[offset + 5] | data[offset + 4]) !== 0;
        if (isAddress) yield wordAt(data, offset);
      }
    }
  }
}
