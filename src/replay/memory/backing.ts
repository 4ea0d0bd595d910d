/**
 * The physical memory behind recorded addresses. Everything that the device could address is device
 * memory at replay, pinned and managed memory too. All addresses here are recorded ones.
 */
import type { ReplayAddress } from "../../../ffi/brands.ts";
import { type Device, OutOfMemory } from "../../../ffi/device.ts";
import { endOf, type Model } from "../../model/mod.ts";
import { type Range, RangeMap } from "../../regions/mod.ts";
import type {
  AllocateEvent,
  CreatePhysicalEvent,
  MapEvent,
  RecordedAddress,
} from "../../trace/mod.ts";
import { type AddressMap, roundDown, roundUp } from "./address_map.ts";
import type { Gpus } from "../devices/gpus.ts";
import type { Streams } from "../streams/streams.ts";

/** One physical allocation, and where it is mapped. The driver maps only whole ones. */
export interface Piece<Address extends number = RecordedAddress> extends Range<Address> {
  readonly handle: bigint;
}

interface Physical {
  readonly id: bigint;
  bytes: number;
  ordinal: number;
  /** The program's, and one for each mapping, from which it can get the handle back. */
  references: number;
  mappings: number;
  /** Made at the first mapping, which is when the size of imported memory becomes known. */
  pieces?: Piece<number>[];
}

interface Mapping extends Range {
  /** Their addresses are offsets in the mapping. */
  readonly pieces: Piece<number>[];
  readonly physical?: Physical;
}

/** Each takes five calls to the driver in every worker, so a huge allocation has larger ones. */
const MAX_PIECES = 1024;

export class Backing {
  /** Frees what the checks hold, when the program's own memory does not fit beside it. */
  onPressure: () => void = () => {};
  /** Called before any memory is unmapped. */
  onUnmap: (range: Range) => void = () => {};
  /** Memory is made of pieces of about this size, so that parts of it can be mapped again elsewhere. */
  pieceBytes = Infinity;
  /** Whether any memory has had two addresses at once. */
  hasAliases = false;
  readonly #mappings = new RangeMap<Mapping>();
  readonly #physicals = new Map<bigint, Physical>();

  constructor(
    private readonly device: Device,
    private readonly gpus: Gpus,
    private readonly addresses: AddressMap,
    private readonly streams: Streams,
    private readonly model: Model,
  ) {}

  isMapped(address: number): boolean {
    return this.#mappings.containing(address) !== undefined;
  }

  /** The parts of a range that are mapped, joined where they touch. */
  partsOf(range: Range): Range[] {
    const { address, bytes } = range;
    const first = this.#mappings.containing(address);
    if (first && bytes > 0 && address + bytes <= endOf(first)) return [{ address, bytes }];
    const parts: { address: number; bytes: number }[] = [];
    for (const mapping of this.#mappings.overlapping(address, bytes)) {
      const start = Math.max(mapping.address, address);
      const end = Math.min(endOf(mapping), address + bytes);
      const last = parts.at(-1);
      if (last && endOf(last) === start) last.bytes = end - last.address;
      else parts.push({ address: start, bytes: end - start });
    }
    return parts;
  }

  /** The pieces that lie wholly inside a range, in order. */
  piecesIn(range: Range): Piece[] {
    return this.#mappings.overlapping(range.address, range.bytes).flatMap(({ address, pieces }) =>
      pieces.map((piece) => ({ ...piece, address: address + piece.address }))
    ).filter((piece) => piece.address >= range.address && endOf(piece) <= endOf(range));
  }

  covers(range: Range): boolean {
    return this.partsOf(range)[0]?.bytes === range.bytes;
  }

  /** Pages that a pool has left here go first: they may be on another device, or reach far beyond. */
  allocate(event: AllocateEvent): void {
    if (event.memory !== "pooled") {
      const own = this.model.memory.segments.get(event.address);
      const found = this.#mappings.overlapping(event.address, event.bytes);
      this.#unmapAll(found.filter((mapping) => this.#isIdle(mapping, own)));
    }
    this.ensure(event, event.device);
  }

  /** Maps the pages that a range lacks. Small allocations share pages, as they do in the driver. */
  ensure(range: Range, recordedDevice: number | undefined): void {
    const { pageBytes } = this.device;
    const [start, end] = [roundDown(range.address, pageBytes), roundUp(endOf(range), pageBytes)];
    const ordinal = this.gpus.replayOrdinal(recordedDevice);
    const gap = (): Range | undefined => {
      const [first, second] = this.partsOf({ address: start, bytes: end - start });
      const address = first?.address === start ? endOf(first) : start;
      const bytes = ((first?.address === start ? second : first)?.address ?? end) - address;
      return bytes > 0 ? { address, bytes } : undefined;
    };
    for (let missing; (missing = gap());) {
      this.#map({ ...missing, pieces: this.#createPieces(missing.bytes, ordinal) }, ordinal);
    }
  }

  /** Unmaps all the pages that nothing live is in. */
  trim(): void {
    this.#unmapAll([...this.#mappings.values()].filter((mapping) => this.#isIdle(mapping)));
  }

  /** Unmaps the run of such pages that starts at a freed address, as the driver would have. */
  trimAround(address: number): void {
    for (let mapping; (mapping = this.#mappings.containing(address)); address = endOf(mapping)) {
      if (this.#isIdle(mapping)) this.#unmapAll([mapping]);
      else if (mapping.address >= address) break;
    }
  }

  createPhysical({ physical, bytes, device }: CreatePhysicalEvent): void {
    this.#physicals.set(physical, {
      id: physical,
      bytes,
      ordinal: this.gpus.replayOrdinal(device),
      references: 1,
      mappings: 0,
    });
  }

  /** Only an import's size is not known. */
  isImported(id: bigint): boolean {
    return this.#physicals.get(id)?.bytes === 0;
  }

  /** Adds or drops a reference. */
  countPhysical(id: bigint, change: 1 | -1): void {
    const physical = this.#physicals.get(id);
    if (physical) this.#count(physical, change);
  }

  map(event: MapEvent): void {
    this.unmap(event);
    const physical = this.#physicals.get(event.physical);
    if (!physical) return this.ensure(event, this.model.deviceOf(event.context));
    const { address, bytes } = event;
    const pieces = physical.pieces ??= this.#createPieces(
      physical.bytes || bytes,
      physical.ordinal,
    );
    this.#map({ address, bytes, pieces, physical }, physical.ordinal);
    this.#count(physical, 1);
    if (++physical.mappings > 1) this.hasAliases = true;
  }

  unmap(range: Range): void {
    this.#unmapAll(this.#mappings.overlapping(range.address, range.bytes));
  }

  #count(physical: Physical, change: 1 | -1): void {
    physical.references += change;
    if (physical.references > 0) return;
    this.#release(physical.pieces ?? []);
    if (this.#physicals.get(physical.id) === physical) this.#physicals.delete(physical.id);
  }

  #map(mapping: Mapping, ordinal: number): void {
    for (const { address, bytes, handle } of this.#placed(mapping)) {
      this.device.map(address, bytes, handle, this.gpus.accessing(ordinal));
    }
    this.#mappings.add(mapping);
  }

  /** A program may map less of an allocation than it has made. */
  #placed({ address, bytes, pieces }: Mapping): Piece<ReplayAddress>[] {
    return pieces.filter((piece) => piece.address < bytes).map((piece) => ({
      address: this.addresses.translate(address) + piece.address,
      bytes: Math.min(piece.bytes, bytes - piece.address),
      handle: piece.handle,
    }));
  }

  #isIdle({ address, bytes }: Range, butFor?: Range): boolean {
    const { segments, declaredSegments } = this.model.memory;
    return [segments, declaredSegments].every((map) =>
      map.overlapping(address, bytes).every((segment) => segment === butFor)
    );
  }

  #unmapAll(mappings: Mapping[]): void {
    for (const mapping of mappings) this.onUnmap(mapping);
    if (mappings.length > 0) this.streams.waitForAll();
    for (const mapping of mappings) {
      for (const { address, bytes } of this.#placed(mapping)) this.device.unmap(address, bytes);
      this.#mappings.delete(mapping.address);
      const { physical, pieces } = mapping;
      if (physical) {
        physical.mappings--;
        this.#count(physical, -1);
      } else this.#release(pieces);
    }
  }

  #release(pieces: Piece<number>[]): void {
    for (const { handle } of pieces) this.device.releasePhysical(handle);
  }

  #createPieces(total: number, ordinal: number): Piece<number>[] {
    const pieces: Piece<number>[] = [];
    const step = Math.max(this.pieceBytes, roundUp(total / MAX_PIECES, this.device.pageBytes));
    try {
      for (let address = 0; address < total; address += step) {
        const bytes = Math.min(step, total - address);
        pieces.push({ address, bytes, handle: this.#create(bytes, ordinal) });
      }
    } catch (error) {
      this.#release(pieces);
      throw error;
    }
    return pieces;
  }

  #create(bytes: number, ordinal: number): bigint {
    try {
      return this.device.createPhysical(bytes, ordinal);
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      this.trim();
      this.onPressure();
      return this.device.createPhysical(bytes, ordinal);
    }
  }
}
