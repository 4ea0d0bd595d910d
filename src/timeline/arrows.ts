/** Finds what each stream's wait held back, and for how long. */
import { countBelow } from "./collections.ts";
import {
  endOf,
  type Lane,
  type Recording,
  type Thread,
  type Wait,
  type Work,
} from "./recording.ts";

export interface Arrow {
  wait: Wait;
  /** The last work before the record, or else the record's call. */
  from: { lane: Lane; start: number; duration: number } | { thread: Thread; start: number };
  /** The first work after the wait, or else the wait itself. */
  to: { lane: Lane; start: number };
  /** How long the waiting stream had nothing else to do while the awaited work ran. */
  stall: number;
}

export function findArrows({ work, waits, calls }: Recording): Arrow[] {
  const linked = waits.filter((wait) => wait.lane && wait.record && wait.correlation !== undefined)
    .sort((a, b) => a.correlation! - b.correlation! || a.start - b.start);
  if (linked.length === 0) return [];
  const inLaunchOrder = work.filter((each) => each.correlation !== undefined)
    .sort((a, b) =>
      a.correlation! - b.correlation! || a.start - b.start || a.duration - b.duration
    );
  const queues = Map.groupBy<Lane | undefined, Work>(inLaunchOrder, (each) => each.lane);
  const recordCalls = new Map(
    calls.filter((call) => call.role === "record").map((call) => [call.correlation, call]),
  );

  function around(lane: Lane | undefined, correlation: number): (Work | undefined)[] {
    const queue = queues.get(lane) ?? [];
    const next = countBelow(queue, (each) => each.correlation!, correlation);
    // Of a graph's branches, the one that starts last need not end last.
    let last = queue[next - 1];
    for (let at = next - 2; last && queue[at]?.correlation === last.correlation; at--) {
      if (endOf(queue[at]) > endOf(last)) last = queue[at];
    }
    return [last, queue[next]];
  }

  return linked.flatMap((wait) => {
    const [awaited] = around(wait.record!.lane, wait.record!.correlation);
    const [previous, held] = around(wait.lane, wait.correlation!);
    const from = awaited ?? recordCalls.get(wait.record!.correlation);
    if (!from) return [];
    const freeFrom = Math.max(wait.start, previous ? endOf(previous) : -Infinity);
    const stall = awaited ? Math.max(0, endOf(awaited) - freeFrom) : 0;
    return { wait, from, to: held ?? { lane: wait.lane!, start: wait.start }, stall };
  });
}
