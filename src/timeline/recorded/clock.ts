/** Maps a device's clock onto the host's. All times here are nanoseconds. */
import { countBelow } from "../collections.ts";

export interface Sample {
  device: number;
  host: number;
  error: number;
}

/** One piece of work. It was launched at a time on the host's clock. */
export interface Interval {
  start: number;
  end: number;
  launchedAt: number;
}

/** One sample is kept in each such stretch, so that their noise does not pass for drift. */
const STRETCH = 500e6;
/** A sample that is no worse than this, or than three times the best, is trusted. */
const SMALL_ERROR = 20e3;
/** No clock drifts faster. A larger change between two samples is a step. */
const MOST_DRIFT = 1e-3;

/** Rewrites the intervals in place. There must be a sample. */
export function mapOntoHost(intervals: Interval[], samples: Sample[]): void {
  const toHost = driftCorrection(samples);
  for (const each of intervals) [each.start, each.end] = [toHost(each.start), toHost(each.end)];
  const delay = causalDelay(intervals);
  for (const each of intervals) {
    each.start = Math.round(each.start + delay(each.start));
    each.end = Math.max(each.start, Math.round(each.end + delay(each.end)));
  }
}

function driftCorrection(samples: Sample[]): (device: number) => number {
  const best = samples.reduce((least, { error }) => Math.min(least, error), Infinity);
  const trusted = samples.filter(({ error }) => error <= Math.max(3 * best, SMALL_ERROR))
    .sort((a, b) => a.error - b.error || a.host - b.host || a.device - b.device);
  const firsts = [...Map.groupBy(trusted, ({ host }) => Math.floor(host / STRETCH)).values()]
    .map(([first]) => first).sort((a, b) => a.host - b.host);
  const kept = firsts.filter(({ host }, index) => !(host - firsts[index - 1]?.host < STRETCH / 2))
    .sort((a, b) => a.device - b.device);
  return (time) => {
    const next = countBelow(kept, ({ device }) => device, time);
    const [before, after] = [kept[next - 1] ?? kept[next], kept[next] ?? kept[next - 1]];
    const drift = (after.host - before.host) / (after.device - before.device) - 1;
    // Close samples are both about right, so their noise is no step either.
    const isSmooth = Math.abs(drift) <= MOST_DRIFT ||
      Math.abs(drift * (after.device - before.device)) <= 2 * (before.error + after.error);
    if (isSmooth) return before.host + (time - before.device) * (1 + drift);
    const nearest = time - before.device < after.device - time ? before : after;
    return nearest.host + time - nearest.device;
  };
}

/**
 * Work that seems to start before its launch shows that the clock is behind there. The delay that
 * mends it fades to each side, so neighbours keep their order and, within 0.1%, their lengths.
 */
function causalDelay(intervals: Interval[]): (time: number) => number {
  const early = intervals.filter(({ start, launchedAt }) => start < launchedAt)
    .map((each) => ({ ...each })).sort((a, b) => a.start - b.start);
  const [fromEarlier, fromLater] = [[-Infinity], [-Infinity]];
  for (const { start, launchedAt } of early) {
    fromEarlier.push(Math.max(fromEarlier.at(-1)!, launchedAt - start + MOST_DRIFT * start));
  }
  for (const { start, launchedAt } of early.toReversed()) {
    fromLater.push(Math.max(fromLater.at(-1)!, launchedAt - start - MOST_DRIFT * start));
  }
  return (time) => {
    const passed = countBelow(early, ({ start }) => start, time);
    const fading = fromEarlier[passed] - MOST_DRIFT * time;
    return Math.max(0, fading, fromLater[early.length - passed] + MOST_DRIFT * time);
  };
}
