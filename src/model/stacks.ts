/** The tree of call stacks that a process's events point into. */
import { hex } from "../support/format.ts";
import type { FrameEvent, FrameSourceEvent } from "../trace/mod.ts";

export interface SourceFrame {
  file: string;
  /** 0 where it is unknown. */
  line: number;
  function: string;
}

const MAX_DEPTH = 1024;

export class Stacks {
  readonly #frames = new Map<number, FrameEvent>();
  readonly #sources = new Map<number, FrameSourceEvent[]>();

  add(event: FrameEvent | FrameSourceEvent): void {
    if (event.op === "frame") return void this.#frames.set(event.id, event);
    const sources = this.#sources.get(event.frame) ?? [];
    if (sources.length < MAX_DEPTH) sources.push(event);
    this.#sources.set(event.frame, sources);
  }

  /** Innermost first. */
  resolve(id: number): SourceFrame[] {
    const stack: SourceFrame[] = [];
    for (let frame; stack.length < MAX_DEPTH && (frame = this.#frames.get(id)); id = frame.parent) {
      const { file, line, name, offset } = frame;
      for (const source of this.#sources.get(id) ?? [{ file, line, name }]) {
        const shownName = source.name || `+${hex(offset)}`;
        stack.push({ file: source.file || file, line: source.line, function: shownName });
      }
    }
    return stack;
  }
}
