/** Memory in pages. A fixed number are held at once, and the rest wait in a temporary file. */
import { Buffer } from "node:buffer";
import { reasonOf, UserError } from "../../support/errors.ts";
import { writeAll } from "../../support/terminal.ts";

export const PAGE_BYTES = 1 << 14;
/** For all owners of pages together. */
export const HELD_BYTES = 32 << 20;

/** Holds one page, and only until any other page is asked for. */
export interface Frame {
  readonly bytes: Buffer;
  readonly numbers: Float64Array;
  page?: Page;
  isChanged: boolean;
  isRecent: boolean;
}

interface Page {
  frame?: Frame;
  /** Its place in the file, once it has been there. */
  offset?: number;
}

const frames: Frame[] = [];
const freeFrames: Frame[] = [];
const freeOffsets: number[] = [];
const abandoned = new FinalizationRegistry(release);
let nextToEvict = 0;
let file: Deno.FsFile | undefined;
let fileBytes = 0;

export class Pages implements Disposable {
  readonly #pages: Page[] = [];

  constructor() {
    abandoned.register(this, this.#pages);
  }

  /** What has not been written is arbitrary. */
  read(index: number): Frame {
    const page = this.#pages[index] ??= { frame: undefined, offset: undefined };
    const frame = page.frame ?? load(page);
    frame.isRecent = true;
    return frame;
  }

  write(index: number): Frame {
    const frame = this.read(index);
    frame.isChanged = true;
    return frame;
  }

  [Symbol.dispose](): void {
    release(this.#pages);
  }
}

function release(pages: Page[]): void {
  pages.splice(0).forEach(({ frame, offset }) => {
    if (offset !== undefined) freeOffsets.push(offset);
    if (!frame) return;
    frame.page = undefined;
    freeFrames.push(frame);
  });
}

function load(page: Page): Frame {
  const frame = freeFrames.pop() ??
    (frames.length * PAGE_BYTES < HELD_BYTES ? addFrame() : evict());
  [frame.page, page.frame, frame.isChanged] = [page, frame, false];
  if (page.offset === undefined) return frame;
  atOffset(page.offset, (file) => {
    for (let at = 0; at < PAGE_BYTES;) {
      const count = file.readSync(frame.bytes.subarray(at));
      if (count === null) throw new Error("it was cut short");
      at += count;
    }
  });
  return frame;
}

function addFrame(): Frame {
  const numbers = new Float64Array(PAGE_BYTES / Float64Array.BYTES_PER_ELEMENT);
  const bytes = Buffer.from(numbers.buffer);
  frames.push({ bytes, numbers, page: undefined, isChanged: false, isRecent: false });
  return frames.at(-1)!;
}

/** Takes the next frame that has not been used since the last round. */
function evict(): Frame {
  for (;; frames[nextToEvict].isRecent = false) {
    nextToEvict = (nextToEvict + 1) % frames.length;
    const frame = frames[nextToEvict];
    if (frame.isRecent) continue;
    const page = frame.page!;
    if (frame.isChanged) {
      page.offset ??= freeOffsets.pop() ?? (fileBytes += PAGE_BYTES) - PAGE_BYTES;
      atOffset(page.offset, (file) => writeAll(file, frame.bytes));
    }
    page.frame = undefined;
    return frame;
  }
}

function atOffset(offset: number, transfer: (file: Deno.FsFile) => void): void {
  try {
    file ??= namelessFile();
    file.seekSync(offset, Deno.SeekMode.Start);
    transfer(file);
  } catch (error) {
    const advice = "set TMPDIR to a folder with room";
    throw new UserError(
      `a timeline this long needs a temporary file: ${reasonOf(error)}; ${advice}`,
    );
  }
}

/** It goes with the process, however that ends. */
function namelessFile(): Deno.FsFile {
  const path = Deno.makeTempFileSync({ prefix: "gtrace-timeline-" });
  try {
    return Deno.openSync(path, { read: true, write: true });
  } finally {
    Deno.removeSync(path);
  }
}
