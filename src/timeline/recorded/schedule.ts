/**
 * Places work whose lengths a replay measured, each piece alone. It starts as soon as its recorded
 * call, its stream and its waits allow. All times here are nanoseconds.
 */
import type { ReplayTimes } from "../../model/mod.ts";
import type { EventRecord, Wait } from "../recording.ts";
import type { RecordedCall, RecordedLane, RecordedWork } from "./calls.ts";
import type { Job } from "./jobs.ts";
import { workOf } from "./times.ts";

export function schedule(
  calls: RecordedCall[],
  records: EventRecord[],
  waits: Wait[],
  times: ReplayTimes,
): RecordedWork[] {
  const work: RecordedWork[] = [];
  const free = new Map<RecordedLane, number>();
  const reached = new Map<EventRecord | undefined, number>();
  const waitsAt = Map.groupBy(waits, (wait) => wait.correlation);

  function freeFrom(lane: RecordedLane): number {
    let time = free.get(lane) ?? 0;
    for (const [other, until] of lane.isBlocking ? free : []) {
      const isLinked = other.isBlocking && other.isDefault !== lane.isDefault;
      if (isLinked && other.context === lane.context) time = Math.max(time, until);
    }
    return time;
  }

  function run(call: RecordedCall, event: number, job: Job, start: number, node?: number): number {
    const length = times.get(event, job.key);
    if (length === undefined) return start;
    work.push(workOf(call, job, node, { start, end: start + length }));
    return start + length;
  }

  let nextRecord = 0;
  for (const call of calls) {
    for (; records[nextRecord]?.correlation < call.correlation; nextRecord++) {
      const record = records[nextRecord];
      reached.set(record, freeFrom(record.lane as RecordedLane));
    }
    const { lane, number } = call;
    if (!lane) continue;
    // A kernel is queued as its call ends, while a copy may run inside its call.
    const isKernel = call.op === "launch" || call.op === "launchGraph";
    let time = Math.max(
      freeFrom(lane),
      Math.round(1000 * (call.start + +isKernel * call.duration)),
    );
    for (const { record } of waitsAt.get(call.correlation) ?? []) {
      time = Math.max(time, reached.get(record) ?? 0);
    }
    call.jobs?.forEach((job, index) => time = run(call, number + index, job, time));
    const [start, ends] = [time, [] as number[]];
    call.nodes?.forEach(({ job, after }, node) => {
      const ready = after.reduce((latest, other) => Math.max(latest, ends[other]), start);
      time = Math.max(time, ends[node] = job ? run(call, number, job, ready, node) : ready);
    });
    free.set(lane, time);
  }
  return work;
}
