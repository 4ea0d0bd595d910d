/** A recording with its arrows found and its ranges projected: what every output is made from. */
import { type Arrow, findArrows } from "./arrows.ts";
import type { List } from "./collections.ts";
import { projectRanges } from "./ranges.ts";
import type { LaneRange, Recording } from "./recording.ts";
import type { TraceEvent } from "./trace_event.ts";

/** What an importer returns. */
export interface Imported {
  recording: Recording;
  /** The fields beside `traceEvents`, as JSON text. */
  envelope: Map<string, string>;
  /** All of the input's events in batches, with the recording's repairs applied. */
  events(): AsyncIterable<TraceEvent[]> | Iterable<TraceEvent[]>;
}

export interface Timeline extends Imported {
  arrows: List<Arrow>;
  projectedRanges: List<LaneRange>;
}

export function timelineOf(imported: Imported): Timeline {
  const { recording } = imported;
  return { ...imported, arrows: findArrows(recording), projectedRanges: projectRanges(recording) };
}
