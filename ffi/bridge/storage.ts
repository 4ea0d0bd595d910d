/** Hashes, compresses and writes a trace's bytes. */
import { checked, encoder, native, replyTo } from "./calls.ts";

/** A whole frame of a trace file. */
export function sealFrame(kind: number, key: Uint8Array, body: Uint8Array): Uint8Array {
  const keyed = new Uint8Array(key.length + body.length);
  keyed.set(key);
  keyed.set(body, key.length);
  const result = native().frame_seal(kind, keyed);
  // Frees it now, and not at some later collection.
  keyed.buffer.transfer(0);
  return replyTo(result);
}

/** The hashes of the pieces of `bytes`, which must not be empty. */
export function hashPieces(bytes: Uint8Array): Uint8Array {
  return replyTo(native().pieces_hash(bytes));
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
