/** Projects the user's ranges onto the lanes of the work that was launched inside them. */
import { compareText, countBelow, entry } from "./collections.ts";
import {
  byLane,
  type Call,
  endOf,
  type Lane,
  type LaneRange,
  type Recording,
  type Thread,
  type Work,
} from "./recording.ts";

/** A runtime's call and the driver's call inside it share their id, and are one launch. */
function outermost(calls: Call[]): Call | undefined {
  const holds = (outer: Call, { thread, start }: Call): boolean =>
    thread === outer.thread && outer.start <= start && start <= endOf(outer);
  return calls.find((outer) => calls.every((call) => call === outer || holds(outer, call)));
}

/** Returns only the projections that the input lacks. */
export function projectRanges(
  recording: Recording,
  launchesOf: (work: Work) => Call[],
): LaneRange[] {
  if (recording.hostRanges.length === 0) return [];
  const launched = new Map<Thread, { at: number; work: Work }[]>();
  for (const work of recording.work) {
    const launch = outermost(launchesOf(work));
    if (launch) entry(launched, launch.thread, () => []).push({ at: launch.start, work });
  }
  const everywhere = recording.hostRanges.some((range) => range.coversAllThreads)
    ? [...launched.values()].flat()
    : [];
  for (const each of [everywhere, ...launched.values()]) each.sort((a, b) => a.at - b.at);
  const given = Map.groupBy(
    recording.laneRanges.toSorted((a, b) => a.start - b.start),
    (range) => range.lane,
  );
  const givenByName = new Map(
    [...given].map(([lane, all]) => [lane, Map.groupBy(all, (range) => range.name)]),
  );

  const projected: LaneRange[] = [];
  for (const range of recording.hostRanges) {
    const launches = range.coversAllThreads ? everywhere : launched.get(range.thread) ?? [];
    const [first, last] = [range.start, endOf(range)].map((time) =>
      countBelow(launches, ({ at }) => at, time)
    );
    const extents = new Map<Lane, { start: number; end: number }>();
    for (const { work } of launches.slice(first, last)) {
      const extent = entry(extents, work.lane, () => ({ start: Infinity, end: -Infinity }));
      extent.start = Math.min(extent.start, work.start);
      extent.end = Math.max(extent.end, endOf(work));
    }
    for (const [lane, { start, end }] of extents) {
      const namesakes = givenByName.get(lane)?.get(range.name) ?? [];
      const nearest = namesakes[countBelow(namesakes, (each) => each.start, end) - 1];
      if (nearest && endOf(nearest) > start) continue;
      projected.push({ name: range.name, lane, start, duration: Number((end - start).toFixed(3)) });
    }
  }
  return projected.sort((a, b) =>
    a.start - b.start || b.duration - a.duration || byLane(a.lane, b.lane) ||
    compareText(a.name, b.name)
  );
}
