/** The typed face of native/bridge. The library is loaded at first use. */
import { installedFile } from "../src/support/installation.ts";
import * as generated from "./generated/bridge.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder();
let isLoaded = false;

/** A write would have taken a recording past its limit, and was not made. */
export class NoRoom extends Error {
  /** `isRetryable` says that the data has not been lost. */
  constructor(readonly isRetryable = false) {
    super("the trace has reached --max-disk");
  }
}

function native(): typeof generated {
  if (!isLoaded) generated.load(installedFile("bridge"));
  isLoaded = true;
  return generated;
}

function reply(): Uint8Array {
  const bytes = new Uint8Array(generated.reply_size());
  if (bytes.length > 0) generated.reply_take(bytes);
  return bytes;
}

function checked(result: number): number {
  if (result !== -1) return result;
  const message = decoder.decode(reply());
  throw message === "no room" ? new NoRoom(true) : new Error(message);
}

function replyTo(result: number): Uint8Array {
  checked(result);
  return reply();
}

function jsonReplyTo<T>(result: number): T {
  return JSON.parse(decoder.decode(replyTo(result)));
}

/** A whole frame of a trace file. */
export function sealFrame(kind: number, key: Uint8Array, body: Uint8Array): Uint8Array {
  const keyed = new Uint8Array(key.length + body.length);
  keyed.set(key);
  keyed.set(body, key.length);
  return replyTo(native().frame_seal(kind, keyed));
}

/** The hashes of the pieces of `bytes`, which must not be empty. */
export function hashPieces(bytes: Uint8Array): Uint8Array {
  return replyTo(native().pieces_hash(bytes));
}

/** Nanoseconds on `CLOCK_MONOTONIC`. */
export function monotonicNow(): bigint {
  return new DataView(replyTo(native().clock_now()).buffer).getBigInt64(0, true);
}

/** Writes a recording's packs. */
export class PackWriter {
  #pointer: Deno.PointerValue;

  /** A new pack is begun once one holds `packBytes`. */
  constructor(folder: string, packBytes: number) {
    this.#pointer = native().store_open(encoder.encode(folder), packBytes);
  }

  get pointer(): Deno.PointerObject {
    if (this.#pointer === null) throw new Error("the packs are closed");
    return this.#pointer;
  }

  /** Returns the hashes of the pieces. */
  put(bytes: Uint8Array): Uint8Array {
    return replyTo(native().store_put(this.pointer, bytes));
  }

  get bytes(): number {
    return native().store_bytes(this.pointer);
  }

  /** The most that the packs may hold from now on. */
  limit(bytes: number): void {
    native().store_limit(this.pointer, bytes);
  }

  /** Gives up all other pieces, and deletes the packs that hold nothing else. */
  keepOnly(hashes: Uint8Array): void {
    // An empty array has no address.
    checked(native().store_keep(this.pointer, hashes.length > 0 ? hashes : new Uint8Array(1)));
  }

  /** Empties one pack of which less than this share is needed. Returns whether there was one. */
  compact(share: number): boolean {
    return checked(native().store_compact(this.pointer, share)) === 1;
  }

  close(): void {
    native().store_close(this.pointer);
    this.#pointer = null;
  }
}

/** One recorded process's shared memory. */
export class Ring {
  private constructor(private readonly id: number, readonly pid: number) {}

  static listen(name: string): void {
    checked(native().rings_listen(encoder.encode(name)));
  }

  static accept(): Ring | undefined {
    const id = checked(native().rings_accept());
    return id === 0 ? undefined : new Ring(id, new DataView(reply().buffer).getUint32(0, true));
  }

  state(): Record<"hasData" | "hasEnded" | "isAbandoned" | "isWaiting", boolean> {
    const flags = checked(native().ring_state(this.id));
    const [hasData, hasEnded, isAbandoned, isWaiting] = [1, 2, 4, 8].map((bit) => !!(flags & bit));
    return { hasData, hasEnded, isAbandoned, isWaiting };
  }

  /** A batch of whole events. Their payloads are in the packs by then. */
  drain(packs: PackWriter): Uint8Array {
    return replyTo(native().ring_drain(this.id, packs.pointer));
  }

  /** The next event, which stays in the ring. There must be one. */
  peek(): Uint8Array {
    return replyTo(native().ring_peek(this.id));
  }

  /** For a process that is waiting for one, in a snapshot. */
  order(order: Uint8Array): void {
    checked(native().ring_order(this.id, order));
  }

  /** The process grants it before it next queues work. */
  wish(wish: "nothing" | "open" | "close" | "renew"): void {
    checked(native().ring_wish(this.id, ["nothing", "open", "close", "renew"].indexOf(wish)));
  }

  /** The process renews its window before more than this is waiting in the ring. */
  allow(bytes: number): void {
    checked(native().ring_allow(this.id, bytes));
  }

  /** In windows and outside them. */
  get launches(): number {
    const bytes = replyTo(native().ring_launches(this.id));
    return Number(new DataView(bytes.buffer).getBigUint64(0, true));
  }

  close(): void {
    native().ring_close(this.id);
  }
}

export interface ProgramStart {
  /** Each ended by a NUL, as are the environment's entries. */
  arguments: Uint8Array;
  environment: Uint8Array;
  ignoredSignals: bigint;
  blockedSignals: bigint;
  openFilesLimit: bigint | null;
}

/** Starts the one program that this process records. Signals sent to us now go on to it. */
export function startProgram(start: ProgramStart): number {
  const words = [start.ignoredSignals, start.blockedSignals, start.openFilesLimit ?? 0n];
  const state = new Uint8Array(BigUint64Array.from(words).buffer);
  return checked(native().program_start(start.arguments, start.environment, state));
}

/** How the program ended, or undefined while it runs. */
export function pollProgram(): { code: number; signal: number | null } | undefined {
  const status = checked(native().program_poll());
  if (status < 0) return undefined;
  const signal = status & 0x7f;
  return signal ? { code: 128 + signal, signal } : { code: status >> 8, signal: null };
}

/** Whether a signal has come since the program ended. */
export function wasSignalled(): boolean {
  return native().unclaimed_signal() !== 0;
}

export function reclaimSignals(): void {
  native().signals_reclaim();
}

/** Chooses the half of the address space in which later children put their own mappings. */
export function mapChildrenLow(low: boolean): void {
  native().children_map_low(Number(low));
}

export function endWithParent(): void {
  native().end_with_parent();
}

export function kernelNames(symbol: string): { full: string; short: string } {
  if (symbol === "") return { full: "", short: "" };
  return jsonReplyTo(native().kernel_names(encoder.encode(symbol)));
}

export interface SourceLocation {
  function: string;
  file: string | null;
  line: number;
}

/** Innermost first, with inlined calls. */
export function sourceLocations(module: string, offset: number): SourceLocation[] {
  return module ? jsonReplyTo(native().source_locations(encoder.encode(module), offset)) : [];
}

/** The variables of a code image that its kernels may write. */
export function writableGlobals(image: Uint8Array): string[] {
  return image.length > 0 ? jsonReplyTo(native().image_globals(image)) : [];
}

/** By kernel name, the offset and size of each argument, in an AMD image's code for `target`. */
export function amdLayouts(image: Uint8Array, target: string): Map<string, [number, number][]> {
  return new Map(jsonReplyTo(native().amd_layouts(image, encoder.encode(target))));
}

/** From now on, a runtime of AMD's that aborts over a device's fault is held for a moment. */
export function holdAmdAborts(): void {
  native().amd_hold_aborts();
}

/** Which runtime is being held. Once this has said so, it is held for good. */
export function heldAmdAbort(): "HSA" | "HIP" | undefined {
  return ([undefined, "HSA", "HIP"] as const)[native().amd_held_abort()];
}
