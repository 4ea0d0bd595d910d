/** What an importer tells about one process. Times are microseconds on the input's own clock. */
import { entry } from "./collections.ts";

/** Names a row in the Trace Event Format. A `bigint` is a number that a double would round. */
export type RowId = number | bigint | string;

/** One stream of one device. Lanes are interned, so they compare by identity. */
export interface Lane {
  device: RowId;
  stream: bigint;
  /** Unset for a stream that the input gave no row. */
  row?: RowId;
  /** What outputs call the stream, where its id is not what viewers show. */
  label?: string;
}

export interface Span {
  start: number;
  duration: number;
}

export interface Thread {
  pid: RowId;
  tid: RowId;
}

/** An API call on the host. Correlation ids rise in the order of the calls. */
export interface Call extends Span {
  role: "record" | "destroy" | "other";
  thread: Thread;
  correlation?: number;
  /** The framework's operator, which device records name too. */
  operator?: number;
  stream?: bigint;
  kernel?: string;
  event?: string;
}

/** A kernel, a copy or a memset. */
export interface Work extends Span {
  /** Its place in the input. */
  ordinal: number;
  name: string;
  isKernel: boolean;
  lane: Lane;
  correlation?: number;
  operator?: number;
  repair?: { reported: Lane; by: "correlation" | "thread" | "name" };
}

export interface EventRecord {
  correlation: number;
  context: string;
  event?: string;
  lane?: Lane;
}

export interface Wait extends Span {
  ordinal: number;
  correlation?: number;
  context: string;
  event?: string;
  /** Unset when it is the host that waits. */
  lane?: Lane;
  record?: EventRecord;
  repair?: { reported?: number };
}

export interface HostRange extends Span {
  name: string;
  thread: Thread;
  /** Whether the launches of the process's other threads are inside it too. */
  coversAllThreads?: boolean;
}

export interface LaneRange extends Span {
  name: string;
  lane: Lane;
}

export interface MemorySample {
  device: number;
  time: number;
  bytes: number;
  /** What the driver has handed out, which a pool may be holding unused. */
  reserved?: number;
}

export class Recording {
  rank?: number;
  readonly calls: Call[] = [];
  readonly work: Work[] = [];
  readonly records: EventRecord[] = [];
  readonly waits: Wait[] = [];
  readonly hostRanges: HostRange[] = [];
  readonly laneRanges: LaneRange[] = [];
  readonly memory: MemorySample[] = [];
  /** Where the times on the device come from, if the input says. */
  readonly timedBy = new Set<string>();
  /** Flaws in the input that cost nothing. */
  readonly mended: string[] = [];
  /** Flaws that lost part of the input. */
  readonly damage: string[] = [];
  readonly #lanes = new Map<string, Lane>();
  readonly #threads = new Map<string, Thread>();

  /** What outputs call it. */
  label: string;

  constructor(readonly path: string) {
    this.label = path;
  }

  lane(device: RowId, stream: bigint): Lane {
    return entry(this.#lanes, `${device} ${stream}`, () => ({ device, stream }));
  }

  thread(pid: RowId, tid: RowId): Thread {
    return entry(this.#threads, `${pid} ${tid}`, () => ({ pid, tid }));
  }

  get laneCount(): number {
    return this.#lanes.size;
  }

  lanes(): Lane[] {
    return [...this.#lanes.values()].sort(byLane);
  }
}

export function endOf(span: Span): number {
  return span.start + span.duration;
}

export function byLane(a: Lane, b: Lane): number {
  return `${a.device}`.localeCompare(`${b.device}`, "en", { numeric: true }) ||
    (a.label && b.label ? Number(a.row) - Number(b.row) : Number(a.stream - b.stream));
}

/** Small ids are counters; large ones are addresses. */
export function streamName({ stream, label }: Lane): string {
  return label ?? (stream < 2n ** 32n ? `${stream}` : `0x${stream.toString(16)}`);
}

export function laneName(lane: Lane): string {
  return `device ${lane.device} stream ${streamName(lane)}`;
}
