/** A recording with its streams repaired and its waits linked: what every output is made from. */
import { type Arrow, findArrows } from "./arrows.ts";
import { projectRanges } from "./ranges.ts";
import type { Lane, LaneRange, Recording } from "./recording.ts";
import { launchFinder, repairStreams } from "./streams.ts";
import type { TraceEvent } from "./trace_event.ts";
import { linkWaits } from "./waits.ts";

/** What an importer returns. */
export interface Imported {
  recording: Recording;
  /** The fields beside `traceEvents`, as JSON text. */
  envelope: Map<string, string>;
  /** All of the input's events in batches, with the recording's repairs applied. */
  events(): AsyncIterable<TraceEvent[]>;
}

export interface Timeline extends Imported {
  arrows: Arrow[];
  projectedRanges: LaneRange[];
  /** Streams that the input gave no row. */
  newLanes: Lane[];
}

export function mend(imported: Imported): Timeline {
  const { recording } = imported;
  const launchesOf = launchFinder(recording);
  repairStreams(recording, launchesOf);
  linkWaits(recording);
  return {
    ...imported,
    newLanes: giveRows(recording),
    arrows: findArrows(recording),
    projectedRanges: projectRanges(recording, launchesOf),
  };
}

/** Viewers cut row ids to 32 bits, and number streams from 1. Others get a small, free number. */
function giveRows(recording: Recording): Lane[] {
  const used = new Set(recording.work.map((work) => work.lane));
  const lanes = recording.lanes();
  const taken = new Set(lanes.map((lane) => Number(lane.row ?? lane.stream)));
  const fresh = lanes.filter((lane) => lane.row === undefined && used.has(lane));
  let free = 1;
  for (const lane of fresh) {
    while (taken.has(free)) free++;
    lane.row = 0n < lane.stream && lane.stream < 2n ** 31n ? Number(lane.stream) : free++;
  }
  return fresh;
}
