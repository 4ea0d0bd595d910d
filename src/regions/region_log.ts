import { readSidecar } from "./read_sidecar.ts";
import type { RegionRecord } from "./record.ts";
import { RecordTable } from "./record_table.ts";
import { timeOrder } from "./time_order.ts";

/** Options for {@linkcode RegionLog.read}. */
export interface ReadOptions {
  /** The recording's origin, in CLOCK_MONOTONIC nanoseconds. Times count from it. */
  origin: bigint;
  /** Told of all that was damaged or skipped. */
  warn(message: string): void;
}

/**
 * The records of some sidecars, merged by time, and a cursor that follows the events.
 *
 * @example
 * ```ts
 * const files = findSidecars("trace/node7", 4242);
 * const log = RegionLog.read(files, { origin: 0n, warn: console.warn });
 * log.advance(1_000_000, (record) => console.log(record.op, record.address));
 * ```
 */
export class RegionLog {
  readonly #table: RecordTable;
  readonly #times: Float64Array;
  /** The table's rows that belong to this log, in time order. */
  readonly #rows: Uint32Array;
  #next = 0;

  private constructor(table: RecordTable, rows: Uint32Array) {
    this.#table = table;
    this.#times = table.times;
    this.#rows = rows;
  }

  /**
   * Reads and merges sidecars. Records of the same time keep the order of `files`, and their order
   * within a file. Adds of no bytes are left out. A bad file is a warning, never an error.
   */
  static read(files: string[], options: ReadOptions): RegionLog {
    const table = new RecordTable(options.origin);
    for (const file of files) readSidecar(file, table, (message) => options.warn(message));
    return new RegionLog(table, timeOrder(table.times));
  }

  /** The number of records. */
  get size(): number {
    return this.#rows.length;
  }

  /** All records in time order, wherever the cursor is. */
  *records(): Iterable<RegionRecord> {
    for (const row of this.#rows) yield this.#table.record(row);
  }

  /** Applies the records not yet applied, up to and including `time`. */
  advance(time: number, apply: (record: RegionRecord) => void): void {
    while (this.#next < this.#rows.length && this.#times[this.#rows[this.#next]] <= time) {
      apply(this.#table.record(this.#rows[this.#next++]));
    }
  }

  /** Moves the cursor back before the first record. */
  rewind(): void {
    this.#next = 0;
  }

  /**
   * A fresh cursor over the records stamped in [from, to) and those that are live from the start.
   * The programs that shared a pid also share its sidecars, and this tells their records apart.
   */
  within(from: number, to: number): RegionLog {
    const unstamped = this.#countWhile((time) => time === -Infinity);
    const stamped = this.#rows.subarray(
      Math.max(unstamped, this.#countWhile((time) => time < from)),
      this.#countWhile((time) => time < to),
    );
    const rows = new Uint32Array(unstamped + stamped.length);
    rows.set(this.#rows.subarray(0, unstamped));
    rows.set(stamped, unstamped);
    return new RegionLog(this.#table, rows);
  }

  /** A warning if fewer than a tenth of the stamps other than 0 fall in [start, end]. */
  clockWarning(start: number, end: number): string | undefined {
    const unstamped = this.#countWhile((time) => time === -Infinity);
    const stamped = this.size - unstamped;
    const early = Math.max(unstamped, this.#countWhile((time) => time < start));
    const inside = Math.max(0, this.#countWhile((time) => time <= end) - early);
    if (inside * 10 >= stamped) return undefined;
    return `only ${inside} of ${stamped} region stamps fall within the recording; ` +
      "a producer must use CLOCK_MONOTONIC nanoseconds, on the same host and in the same run";
  }

  /** How many leading records pass a test that never passes again once it has failed. */
  #countWhile(test: (time: number) => boolean): number {
    let low = 0;
    let high = this.#rows.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (test(this.#times[this.#rows[middle]])) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
