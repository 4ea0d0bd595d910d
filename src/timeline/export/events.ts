/** The events of all ranks as one stream, with what gtrace adds to them. */
import { type Lane, streamName } from "../recording.ts";
import type { Timeline } from "../timeline.ts";
import {
  edited,
  exactMicroseconds,
  type Fields,
  LANE_RANGE_CATEGORY,
  nanosecondsOf,
  type TraceEvent,
  traceEvent,
  WAIT_FLOW_CATEGORY,
} from "../trace_event.ts";

/** Above the largest pid that Linux gives. */
const PIDS_PER_INPUT = 10_000_000;
const FLOWS_PER_INPUT = 2 ** 34;
/** Above Kineto's own flow ids, which have 32 bits. */
const FIRST_WAIT_FLOW = 2 ** 33;

function baseOf({ envelope }: Timeline): bigint {
  return BigInt(/^"?(\d+)"?$/.exec(envelope.get("baseTimeNanoseconds") ?? "")?.[1] ?? 0);
}

/** The earliest, since viewers drop what lies before time 0. */
export function commonBase(timelines: Timeline[]): bigint {
  return timelines.map(baseOf).reduce((a, b) => b < a ? b : a);
}

export async function* allEvents(timelines: Timeline[]): AsyncGenerator<TraceEvent[]> {
  const base = commonBase(timelines);
  for (const [index, timeline] of timelines.entries()) {
    const shift = baseOf(timeline) - base;
    const place = (batch: TraceEvent[]) =>
      timelines.length === 1
        ? batch
        : batch.map((event) => setApart(event, index, timeline.recording.label, shift));
    for await (const batch of timeline.events()) yield place(batch);
    yield place(additions(timeline).map(traceEvent));
  }
}

/** Ranks reuse each other's pids and flow ids. */
function setApart(event: TraceEvent, index: number, label: string, shift: bigint): TraceEvent {
  const { pid, id, ph, name, args } = event.fields;
  const namesProcess = ph === "M" && name === "process_name" && typeof args?.name === "string";
  if (index === 0 && shift === 0n && !namesProcess) return event;
  return edited(event, (exact) => {
    if (namesProcess) exact.args.name = `${label}: ${args.name}`;
    const time = shift === 0n ? undefined : nanosecondsOf(event);
    if (time !== undefined) exact.ts = exactMicroseconds(time + shift);
    if (index === 0) return;
    exact.pid = typeof pid === "number" ? pid + index * PIDS_PER_INPUT : `${pid} (${label})`;
    if (id !== undefined) {
      exact.id = typeof id === "number" ? id + index * FLOWS_PER_INPUT : `${id}.${index}`;
    }
  });
}

function additions({ newLanes, projectedRanges, arrows }: Timeline): Fields[] {
  const rowOf = (lane: Lane) => ({ pid: lane.device, tid: lane.row });
  return [
    ...newLanes.map((lane) => ({
      ph: "M",
      name: "thread_name",
      ...rowOf(lane),
      args: { name: `stream ${streamName(lane)}` },
    })),
    ...projectedRanges.map(({ name, lane, start, duration }) => ({
      ph: "X",
      cat: LANE_RANGE_CATEGORY,
      name,
      ...rowOf(lane),
      ts: start,
      dur: duration,
      args: { "stream id": `0x${lane.stream.toString(16)}`, "projected": true },
    })),
    ...arrows.flatMap(({ from, to }, index) => {
      const flow = { cat: WAIT_FLOW_CATEGORY, name: "wait", id: FIRST_WAIT_FLOW + index };
      return [
        { ph: "s", ...flow, ...("lane" in from ? rowOf(from.lane) : from.thread), ts: from.start },
        { ph: "f", ...flow, ...rowOf(to.lane), ts: to.start, bp: "e" },
      ];
    }),
  ];
}
