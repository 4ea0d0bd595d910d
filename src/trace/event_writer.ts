/** Appends events to a chunk. */
import { sealFrame } from "../../ffi/bridge.ts";
import { writeAll } from "../support/terminal.ts";
import { BatchReader, encodeEvents, type NewEvent } from "./event_codec.ts";
import { FRAME_KINDS, KEY_BYTES } from "./frames.ts";

/** Large enough to compress well, small enough that damage costs little. */
const FRAME_BYTES = 1 << 20;

export class EventWriter {
  readonly #file: Deno.FsFile;
  #pending: Uint8Array[] = [];
  #pendingBytes = 0;
  /** The count and time that the next frame starts from. */
  #flushed = { count: 0, time: 0 };
  #count = 0;
  #time = 0;

  constructor(path: string) {
    this.#file = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
  }

  get count(): number {
    return this.#count;
  }

  /** Takes encoded events. `visit` sees each one's header, and may decode it. */
  appendBatch(batch: Uint8Array, visit?: (current: BatchReader) => void): void {
    const reader = new BatchReader(batch, this.#count, this.#time);
    while (reader.step()) visit?.(reader);
    [this.#count, this.#time] = [reader.number + 1, reader.time];
    this.#pending.push(batch);
    this.#pendingBytes += batch.length;
    if (this.#pendingBytes >= FRAME_BYTES) this.flush();
  }

  append(events: Iterable<NewEvent>): void {
    // One at a time, so that no number of them makes a frame too large to be read.
    for (const event of events) this.appendBatch(encodeEvents([event], this.#time));
  }

  flush(): void {
    if (this.#pendingBytes === 0) return;
    const body = new Uint8Array(this.#pendingBytes);
    this.#pending.reduce((at, batch) => (body.set(batch, at), at + batch.length), 0);
    [this.#pending, this.#pendingBytes] = [[], 0];
    this.#writeFrame(FRAME_KINDS.events, body);
    this.#flushed = { count: this.#count, time: this.#time };
  }

  /** Marks the events as whole. Without the mark, a reader knows that some are missing. */
  finish(): void {
    this.flush();
    this.#writeFrame(FRAME_KINDS.end, new Uint8Array());
  }

  close(): void {
    this.#file.close();
  }

  #writeFrame(kind: number, body: Uint8Array): void {
    const key = new DataView(new ArrayBuffer(KEY_BYTES));
    key.setBigUint64(0, BigInt(this.#flushed.count), true);
    key.setBigUint64(8, BigInt(this.#flushed.time), true);
    writeAll(this.#file, sealFrame(kind, new Uint8Array(key.buffer), body));
  }
}
