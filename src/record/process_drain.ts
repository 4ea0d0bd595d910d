/** Moves one process's events from its ring to its chunk. */
import { type PackWriter, type Ring, sourceLocations } from "../../ffi/bridge.ts";
import { warn } from "../support/terminal.ts";
import {
  type BatchReader,
  type EventWriter,
  type FrameEvent,
  type NewEvent,
  OPERATION_IDS,
} from "../trace/mod.ts";

/** The most that is lost if the recorder is killed too. */
const FLUSH_INTERVAL_MS = 250;

export type DrainState = "busy" | "idle" | "ended" | "abandoned";

export class ProcessDrain {
  launches = 0;
  #flushedAt = performance.now();
  readonly #warned = new Set<string>();

  constructor(readonly ring: Ring, private readonly events: EventWriter) {}

  get eventCount(): number {
    return this.events.count;
  }

  /** Drains one batch. After `ended` or `abandoned`, only `close` may be called. */
  step(packs: PackWriter): DrainState {
    const { hasData, hasEnded, isAbandoned } = this.ring.state();
    if (hasData) this.take(this.ring.drain(packs));
    if (performance.now() - this.#flushedAt > FLUSH_INTERVAL_MS) {
      this.events.flush();
      this.#flushedAt = performance.now();
    }
    if (hasData) return "busy";
    if (hasEnded && !isAbandoned) this.events.finish();
    return isAbandoned ? "abandoned" : hasEnded ? "ended" : "idle";
  }

  /** Writes a batch that was drained from this ring. */
  take(batch: Uint8Array): void {
    const sources: NewEvent[] = [];
    this.events.appendBatch(batch, (event) => this.#notice(event, sources));
    if (sources.length > 0) this.events.append(sources);
  }

  /** Lets the process run on unrecorded, and keeps what was drained. */
  close(): void {
    this.ring.close();
    try {
      this.events.flush();
    } finally {
      this.events.close();
    }
  }

  #notice(header: BatchReader, sources: NewEvent[]): void {
    const { launch, launchGraph, frame, note, unsupported } = OPERATION_IDS;
    const { operation } = header;
    if (operation === launch || operation === launchGraph) this.launches++;
    const mayMatter = operation === frame || operation === note || operation === unsupported ||
      operation === OPERATION_IDS.graphNode;
    if (!mayMatter) return;
    const decoded = header.decode();
    const event = decoded.op === "graphNode" ? decoded.work : decoded;
    if (event.op === "frame") sources.push(...sourcesOf(event));
    else if (event.op === "note") this.#warnOnce(event.text);
    else if (event.op === "unsupported") {
      this.#warnOnce(`${event.name} cannot be replayed, so this trace cannot get a clean verdict`);
    }
  }

  #warnOnce(text: string): void {
    if (!this.#warned.has(text)) warn(`process ${this.ring.pid}: ${text}`);
    this.#warned.add(text);
  }
}

/** Looked up now, since the binary may be rebuilt or absent by the time of the replay. */
function sourcesOf(frame: FrameEvent): NewEvent[] {
  if (frame.offset === 0) return [];
  return sourceLocations(frame.file, frame.offset).map((found) => ({
    op: "frameSource",
    frame: frame.id,
    line: found.line,
    file: found.file ?? "",
    // Rust ends a name with a hash.
    name: found.function.replace(/::h[0-9a-f]{16}$/, ""),
  }));
}
