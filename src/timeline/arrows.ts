/** Finds what each stream's wait held back, and for how long. */
import { countBelow, entry, runsOf } from "./collections.ts";
import {
  endOf,
  type Lane,
  type LaneSpan,
  laneSpanColumns,
  type Origin,
  originCodec,
  type Recording,
  type Span,
  spanColumns,
} from "./recording.ts";
import { number, shared, sorted, struct, Table } from "./storage/mod.ts";

export interface Arrow {
  /** When the wait was asked for. */
  time: number;
  /** The last work before the record. */
  awaited?: LaneSpan;
  /** Where there is no such work, the arrow comes from the record's call. */
  recordCall?: Origin;
  /** The first work after the wait, or else the wait itself. */
  to: { lane: Lane; start: number };
  /** How long the waiting stream had nothing else to do while the awaited work ran. */
  stall: number;
}

/** All that one call put on one lane. Of a graph's branches, the last to start need not end last. */
interface Turn {
  correlation: number;
  firstStart: number;
  lastToEnd: Span;
}

/** A wait or a piece of work whose place in its stream's queue is known. */
type Queued = { lane: Lane; correlation: number; start: number };
type LinkedWait = Queued & { record: { correlation: number; lane?: Lane; call?: Origin } };

export function findArrows(recording: Recording): Table<Arrow> {
  const arrows = new Table(struct<Arrow>({
    time: number(),
    awaited: struct(laneSpanColumns()),
    recordCall: originCodec(),
    to: struct({ lane: shared(), start: number() }),
    stall: number(),
  }));
  using waits = linkedWaits(recording);
  if (waits.length === 0) return arrows;
  using stack = new DisposableStack();
  const queues = queuesOf(recording, stack);
  const windowOf = (correlation: number): number =>
    countBelow(recording.windowStarts, (first) => first, correlation + 1);

  function around(lane: Lane | undefined, correlation: number): (Turn | undefined)[] {
    const queue = lane && queues.get(lane);
    if (!queue) return [];
    const next = countBelow(queue, (turn) => turn.correlation, correlation);
    return [queue.at(next - 1), queue.at(next)].map((turn) =>
      turn && windowOf(turn.correlation) === windowOf(correlation) ? turn : undefined
    );
  }

  for (const { lane, correlation, start, record } of waits) {
    const [awaited] = around(record.lane, record.correlation);
    if (!awaited && !record.call) continue;
    const [previous, held] = around(lane, correlation);
    const freeFrom = Math.max(start, previous ? endOf(previous.lastToEnd) : -Infinity);
    arrows.push({
      time: start,
      awaited: awaited && { lane: record.lane!, ...awaited.lastToEnd },
      recordCall: awaited ? undefined : record.call,
      to: { lane, start: held?.firstStart ?? start },
      stall: awaited ? Math.max(0, endOf(awaited.lastToEnd) - freeFrom) : 0,
    });
  }
  return arrows;
}

function linkedWaits({ waits }: Recording): Table<LinkedWait> {
  const linked = Iterator.from(waits).filter(({ lane, record, correlation }) =>
    lane && record && correlation !== undefined
  ) as Iterable<LinkedWait>;
  const codec = struct<LinkedWait>({
    lane: shared(),
    correlation: number(),
    start: number(),
    record: struct({ correlation: number(), lane: shared(), call: originCodec() }),
  });
  return sorted(linked, codec, (a, b) => a.correlation - b.correlation || a.start - b.start);
}

/** The tables go with `stack`. */
function queuesOf({ work }: Recording, stack: DisposableStack): Map<Lane, Table<Turn>> {
  const queued = Iterator.from(work).filter(({ correlation }) => correlation !== undefined);
  using inLaunchOrder = sorted(
    queued as Iterable<Queued & Span>,
    struct({ ...laneSpanColumns(), correlation: number() }),
    (a, b) => a.correlation - b.correlation || a.start - b.start || a.duration - b.duration,
  );
  const codec = struct<Turn>({
    correlation: number(),
    firstStart: number(),
    lastToEnd: struct(spanColumns()),
  });
  const queues = new Map<Lane, Table<Turn>>();
  for (const ofCall of runsOf(inLaunchOrder, (a, b) => a.correlation === b.correlation)) {
    for (const [lane, pieces] of Map.groupBy(ofCall, ({ lane }) => lane)) {
      const [{ correlation, start: firstStart }] = pieces;
      const lastToEnd = pieces.reduce((last, each) => endOf(each) >= endOf(last) ? each : last);
      entry(queues, lane, () => stack.use(new Table(codec)))
        .push({ correlation, firstStart, lastToEnd });
    }
  }
  return queues;
}
