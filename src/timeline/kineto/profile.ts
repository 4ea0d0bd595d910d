/** What a Kineto file reports. It stays in memory, since repair compares and changes its parts. */
import {
  type EventRecord,
  type HostRange,
  type Lane,
  type MemorySample,
  Recording,
  type Span,
  type Thread,
  type Wait,
  type Work,
} from "../recording.ts";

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

export interface ReportedWork extends Work {
  /** Its place in the input. */
  ordinal: number;
  operator?: number;
  repair?: { reported: Lane; by: "correlation" | "thread" | "name" };
}

export interface ReportedRecord extends EventRecord {
  context: string;
  event?: string;
}

export interface ReportedWait extends Wait {
  ordinal: number;
  context: string;
  event?: string;
  record?: ReportedRecord;
  repair?: { reported?: number };
}

export class Profile extends Recording {
  readonly calls: Call[] = [];
  readonly work: ReportedWork[] = [];
  readonly records: ReportedRecord[] = [];
  readonly waits: ReportedWait[] = [];
  readonly hostRanges: HostRange[] = [];
  readonly memory: MemorySample[] = [];
}
