/** Reads uploads and code images back from a recording's packs. */
import { basename } from "node:path";
import { type Content, HASH_BYTES, PIECE_BYTES } from "./fields.ts";
import { DamagedFrame, FRAME_KINDS, FrameFile } from "./frames.ts";
import type { Recording } from "./trace.ts";

export class MissingPayload extends Error {}

interface Pack {
  name: string;
  file: FrameFile;
}

const keyOf = (hash: Uint8Array): string => String.fromCharCode(...hash);

export class Payloads implements Disposable {
  /** What is wrong with the packs, as far as their frames' headers show. */
  readonly damage: string[] = [];
  readonly #packs: Pack[] = [];
  readonly #places = new Map<string, { pack: Pack; offset: number }>();

  constructor(recording: Recording) {
    for (const path of recording.packFiles) {
      const pack = { name: basename(path), file: new FrameFile(path) };
      this.#packs.push(pack);
      try {
        for (let frame, offset = 0; (frame = pack.file.frameAt(offset)); offset = frame.next) {
          if (frame.kind === FRAME_KINDS.piece) {
            this.#places.set(keyOf(frame.key), { pack, offset });
          }
        }
      } catch (error) {
        if (!(error instanceof DamagedFrame)) throw error;
        this.damage.push(`${pack.name} ${error.message}`);
      }
    }
  }

  /** Whether every piece is in a pack. Its checksum is tested when it is read. */
  has(content: Content): boolean {
    if (content.form !== "stored") return content.form === "inline";
    for (let at = 0; at < content.data.length; at += HASH_BYTES) {
      if (!this.#places.has(keyOf(content.data.subarray(at, at + HASH_BYTES)))) return false;
    }
    return true;
  }

  /** The content a piece at a time, so that memory use does not depend on its size. */
  *pieces(content: Content): Iterable<Uint8Array> {
    if (content.form === "inline") return yield content.data;
    for (let index = 0; index * PIECE_BYTES < content.bytes; index++) {
      const piece = this.#piece(
        content.data.subarray(index * HASH_BYTES, (index + 1) * HASH_BYTES),
      );
      if (piece.length !== Math.min(content.bytes - index * PIECE_BYTES, PIECE_BYTES)) {
        throw new MissingPayload("a piece of its data has the wrong size");
      }
      yield piece;
    }
  }

  read(content: Content): Uint8Array {
    if (content.form === "inline") return content.data;
    if (!this.has(content)) throw new MissingPayload("its data is not in the packs");
    const whole = new Uint8Array(content.bytes);
    let at = 0;
    for (const piece of this.pieces(content)) {
      whole.set(piece, at);
      at += piece.length;
    }
    return whole;
  }

  #piece(hash: Uint8Array): Uint8Array {
    const place = this.#places.get(keyOf(hash));
    if (!place) throw new MissingPayload("its data is not in the packs");
    try {
      return place.pack.file.body(place.pack.file.frameAt(place.offset)!);
    } catch (error) {
      if (!(error instanceof DamagedFrame)) throw error;
      throw new MissingPayload(`${place.pack.name} ${error.message}`);
    }
  }

  [Symbol.dispose](): void {
    for (const { file } of this.#packs) file[Symbol.dispose]();
  }
}
