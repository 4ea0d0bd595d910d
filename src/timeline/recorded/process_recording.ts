/** What is kept of one recorded process. It is all in tables, since a trace may be of any length. */
import type { Event } from "../../trace/mod.ts";
import {
  type EventRecord,
  type HostRange,
  type Lane,
  laneSpanColumns,
  memorySampleCodec,
  type Origin,
  originCodec,
  Recording,
  type Span,
  spanColumns,
  type Wait,
  type Work,
} from "../recording.ts";
import { type Columns, list, number, shared, struct, Table, text } from "../storage/mod.ts";
import type { Job, Node } from "./jobs.ts";

export interface RecordedCall extends Origin, Span {
  /** Its place among the process's calls. */
  index: number;
  correlation: number;
  /** The API's own name for it. */
  name: string;
  op: Event["op"];
  number: number;
  status: number;
  /** Where in the user's code it was made. The text is known once its chunk has been read. */
  place?: { text?: string };
  lane?: RecordedLane;
  /** Several for a batch of copies. */
  jobs?: Job[];
  nodes?: Node[];
  /** Whether capture expected a time for it. */
  isTimed?: boolean;
}

export interface RecordedLane extends Lane {
  row: number;
  context: number;
  isDefault: boolean;
  /** Whether it is ordered with its context's default stream. */
  isBlocking: boolean;
}

export interface RecordedWork extends Work, Omit<Job, "symbol" | "key"> {
  correlation: number;
  launch: Origin;
  node?: number;
}

export interface RecordedRecord extends EventRecord {
  /** Of the call that made it. */
  start: number;
  event: number;
  lane: RecordedLane;
}

export interface RecordedWait extends Wait {
  correlation: number;
  event: number;
}

function jobColumns(): Columns<Omit<Job, "symbol" | "key">> {
  return { category: shared(), name: text(), args: shared(), bytes: number(), copies: number() };
}

export class ProcessRecording extends Recording {
  readonly calls = new Table(struct<RecordedCall>({
    ...spanColumns(),
    thread: shared(),
    index: number(),
    correlation: number(),
    name: shared(),
    op: shared(),
    number: number(),
    status: number(),
    place: shared(),
    lane: shared(),
    jobs: list(struct({ ...jobColumns(), symbol: text(), key: text() })),
    nodes: list(struct({
      job: struct({ ...jobColumns(), symbol: text(), key: text() }),
      after: list(number()),
    })),
    isTimed: shared(),
  }));
  readonly work = new Table(struct<RecordedWork>({
    ...laneSpanColumns(),
    ...jobColumns(),
    isKernel: shared(),
    correlation: number(),
    launch: originCodec(),
    node: number(),
  }));
  readonly records = new Table(struct<Omit<RecordedRecord, "call">>({
    correlation: number(),
    start: number(),
    event: number(),
    lane: shared(),
  }));
  readonly waits = new Table(struct<RecordedWait>({
    ...spanColumns(),
    correlation: number(),
    event: number(),
    lane: shared(),
    record: struct({ correlation: number(), lane: shared(), call: originCodec() }),
  }));
  readonly hostRanges = new Table(struct<HostRange>({
    ...spanColumns(),
    name: text(),
    thread: shared(),
    coversAllThreads: shared(),
  }));
  readonly memory = new Table(memorySampleCodec());
}
