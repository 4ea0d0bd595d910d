/** Gets what a paused process has in device memory, reading only what has changed. */
import { Buffer } from "node:buffer";
import { writableGlobals } from "../../../ffi/bridge.ts";
import { blocksIn, endOf, type LiveState, type Segment } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { size } from "../../support/format.ts";
import { type Content, type NewEvent, type Payloads, PIECE_BYTES } from "../../trace/mod.ts";
import { globalsOrder, MAX_NAMES, MAX_PIECES, piecesOrder } from "./orders.ts";

const FINGERPRINT_BYTES = 16;
const NO_FINGERPRINT = "\0".repeat(FINGERPRINT_BYTES);
/** Host and managed memory is recorded when the window's work is first handed it. */
const ON_DEVICE = new Set<Segment["kind"]>(["device", "pooled", "mapped", "imported"]);

/** What the process sent back for one order. */
export interface Answer {
  fingerprints: Uint8Array;
  /** By address. */
  contents: Map<number, Content>;
}

/** Yields orders, and is given their answers. */
export type Exchange<Result> = Generator<Uint8Array, Result, Answer>;

interface Piece extends Range {
  context: number;
  isGlobal: boolean;
}

export interface Sources {
  /** Such a trace is only for viewing, and needs no snapshot. */
  isWithoutData?: boolean;
  openPayloads(): Payloads;
  /** The live segments that only sidecars know. */
  declaredSegments(): (Range & { device: number })[];
}

/** One process's snapshots. The latest one's contents must stay in the packs until the next is whole. */
export class Snapshots {
  /** By fingerprint and size. */
  #known = new Map<string, Content>();
  readonly #searched = new Set<string>();

  constructor(private readonly state: LiveState, private readonly sources: Sources) {}

  /** Returns the events that put the memory back. */
  *take(): Exchange<NewEvent[]> {
    if (this.sources.isWithoutData) return [];
    yield* this.#findGlobals();
    const [events, current] = [[] as NewEvent[], new Map<string, Content>()];
    let missed = 0;
    for (const [context, all] of Map.groupBy(this.#pieces(), (piece) => piece.context)) {
      for (let at = 0; at < all.length; at += MAX_PIECES) {
        const pieces = all.slice(at, at + MAX_PIECES);
        const contents = yield* this.#fetch(context, pieces, current);
        for (const [index, piece] of pieces.entries()) {
          const content = contents[index];
          if (content) events.push(restoring(piece, content));
          else missed += piece.bytes;
        }
      }
    }
    this.#known = current;
    if (missed === 0) return events;
    const text = `${size(missed)} of device memory could not be read, and is not in the snapshot`;
    return [{ op: "note", text }, ...events];
  }

  *#fetch(
    context: number,
    pieces: Piece[],
    current: Map<string, Content>,
  ): Exchange<(Content | undefined)[]> {
    const prints = Buffer.from((yield piecesOrder("fingerprint", context, pieces)).fingerprints);
    const keys = pieces.map(({ bytes }, index) => {
      const at = index * FINGERPRINT_BYTES;
      const print = prints.toString("latin1", at, at + FINGERPRINT_BYTES);
      return print && print !== NO_FINGERPRINT ? `${print}${bytes}` : undefined;
    });
    const asked = new Set<string>();
    const wanted = pieces.filter((_, index) => {
      const key = keys[index];
      if (key === undefined) return true;
      return !current.has(key) && !this.#known.has(key) && !asked.has(key) && asked.add(key);
    });
    const read = wanted.length > 0 ? (yield piecesOrder("read", context, wanted)) : undefined;
    return pieces.map(({ address, bytes }, index) => {
      const [key, fresh] = [keys[index], read?.contents.get(address)];
      const content = fresh?.bytes === bytes
        ? fresh
        : key === undefined
        ? undefined
        : current.get(key) ?? this.#known.get(key);
      if (key && content) current.set(key, content);
      return content;
    });
  }

  /** No call lists a module's variables, so they are read from its image. Each becomes a `global`. */
  *#findGlobals(): Exchange<void> {
    const images = new Map(this.state.all("loadModule").map((it) => [it.id, it.content]));
    const searches: Uint8Array[] = [];
    let payloads: Payloads | undefined;
    try {
      for (const { module, context } of this.state.all("kernel")) {
        const [key, image] = [`${module} ${context}`, images.get(module)];
        if (!image || this.#searched.has(key)) continue;
        this.#searched.add(key);
        const names = writableGlobals((payloads ??= this.sources.openPayloads()).read(image));
        for (let at = 0; at < names.length; at += MAX_NAMES) {
          searches.push(globalsOrder(context, module, names.slice(at, at + MAX_NAMES)));
        }
      }
    } finally {
      payloads?.[Symbol.dispose]();
    }
    for (const order of searches) yield order;
  }

  *#pieces(): Iterable<Piece> {
    const { memory, code } = this.state.model;
    const contexts = this.state.all("createContext");
    const contextOn = (device: number): number =>
      (contexts.find((it) => it.device === device) ?? contexts[0])?.id ?? 0;
    for (const segment of memory.segments.values()) {
      if (!ON_DEVICE.has(segment.kind)) continue;
      // A graph goes on using its pool's blocks after they are reported free.
      const ranges = segment.isPool && !segment.isGraphPool ? blocksIn(memory, segment) : [segment];
      const context = segment.context || contextOn(segment.device);
      for (const range of ranges) yield* cut(range, context, false);
    }
    for (const segment of this.sources.declaredSegments()) {
      const isSeen = memory.segments.overlapping(segment.address, segment.bytes).length > 0;
      if (!isSeen) yield* cut(segment, contextOn(segment.device), false);
    }
    for (const global of code.globals.values()) yield* cut(global, global.context, true);
  }
}

function* cut(range: Range, context: number, isGlobal: boolean): Iterable<Piece> {
  for (let { address } = range; address < endOf(range); address += PIECE_BYTES) {
    yield { address, bytes: Math.min(endOf(range) - address, PIECE_BYTES), context, isGlobal };
  }
}

function restoring({ address, bytes, context, isGlobal }: Piece, content: Content): NewEvent {
  // The id that capture gives to the context's default stream.
  const stream = BigInt(context) << 8n | 1n;
  if (isGlobal) return { op: "restoreGlobal", stream, address, content, context };
  const place = { target: address, targetPitch: bytes, targetLayerPitch: bytes };
  const extent = { width: bytes, rows: 1, layers: 1 };
  const manner = { host: 0, blocking: 1, ticket: 0 };
  return { op: "upload", stream, ...place, ...extent, ...manner, content, context };
}
