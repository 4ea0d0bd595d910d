/**
 * Streams that wait for a word in memory. The write that frees one may come later in the trace, and
 * replay waits for the device at times when the program did not, so such a stream's work is held
 * back here until its condition is met.
 */
import type { Event, WaitValueEvent } from "../trace/mod.ts";

type StreamEvent = Event & { stream: bigint };

interface Held {
  isReady: () => boolean;
  run: () => void;
}

export function isMet(event: WaitValueEvent, word: bigint): boolean {
  const bits = 8 * event.bytes;
  switch (event.condition) {
    case "atLeast":
      return BigInt.asIntN(bits, word - event.value) >= 0n;
    case "equal":
      return word === event.value;
    case "anyBit":
      return (word & event.value) !== 0n;
    case "notAllBits":
      return BigInt.asUintN(bits, ~(word | event.value)) !== 0n;
  }
}

export class HeldStreams {
  /** Waits that nothing in the trace satisfied. */
  forced = 0;
  readonly #queues = new Map<bigint, Held[]>();
  /** The events whose latest record is being held, with that record. */
  readonly #records = new Map<bigint, { isDone: boolean }>();
  /** The program saw held work finish. What the host wrote meanwhile comes next in the trace. */
  #isOverdue = false;

  constructor(private readonly readWord: (event: WaitValueEvent) => bigint) {}

  get isActive(): boolean {
    return this.#queues.size > 0;
  }

  /** Runs an event's work now, or when its stream is free. */
  submit(event: StreamEvent, run: () => void): void {
    const record = event.op === "waitEvent" ? this.#records.get(event.marker) : undefined;
    const isReady = event.op === "waitValue"
      ? () => isMet(event, this.readWord(event))
      : () => record?.isDone ?? true;
    const mark = { isDone: false };
    if (event.op === "recordEvent") this.#records.set(event.marker, mark);
    const held = { isReady, run: () => (run(), mark.isDone = true) };
    this.#queues.set(event.stream, [...this.#queues.get(event.stream) ?? [], held]);
    this.release();
  }

  /** Call it before each event while `isActive`. */
  before(event: Event): void {
    const isRemark = event.op === "hostWrite" || event.op === "readbackResult" ||
      event.op === "frame";
    if (this.#isOverdue && !isRemark) this.force();
    this.#isOverdue ||= event.status === 0 && (
      event.op === "syncContext" ||
      (event.op === "syncStream" || event.op === "readback" && event.ticket === 0) &&
        this.#queues.has(event.stream) ||
      event.op === "syncEvent" && this.#records.get(event.marker)?.isDone === false
    );
  }

  /** Runs whatever has become ready. */
  release(): void {
    for (let hasMoved = true; hasMoved;) {
      hasMoved = false;
      for (const [stream, queue] of this.#queues) {
        for (; queue[0]?.isReady(); hasMoved = true) queue.shift()!.run();
        if (queue.length === 0) this.#queues.delete(stream);
      }
    }
    if (this.isActive) return;
    this.#records.clear();
    this.#isOverdue = false;
  }

  /** Lets everything go, oldest stream first. */
  force(): void {
    for (const queue of this.#queues.values()) {
      while (queue.length > 0) {
        queue[0].isReady = () => true;
        this.forced++;
        this.release();
      }
    }
  }
}
