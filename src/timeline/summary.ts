/** A timeline in a few lines: top kernels, busy and idle streams, and the longest waits. */
import { counted, grouped, printable } from "../support/format.ts";
import { compareText } from "./collections.ts";
import { byLane, endOf, laneName, type Span, streamName, type Work } from "./recording.ts";
import type { Timeline } from "./timeline.ts";

const TOP = 10;
const NAME_WIDTH = 70;

export function duration(microseconds: number): string {
  if (microseconds < 1e3) return `${microseconds.toFixed(1)} µs`;
  return microseconds < 1e6
    ? `${(microseconds / 1e3).toFixed(2)} ms`
    : `${(microseconds / 1e6).toFixed(2)} s`;
}

/** From the first start to the last end. */
export function extentOf(spans: Span[]): Span {
  const start = spans.reduce((first, span) => Math.min(first, span.start), Infinity);
  return {
    start,
    duration: spans.reduce((last, span) => Math.max(last, span.start - start + span.duration), 0),
  };
}

/** What was found and what was repaired, in one line. */
export function countsLine({ recording: { work, waits }, projectedRanges }: Timeline): string {
  const repaired = waits.filter((wait) => wait.repair);
  const relinked = repaired.filter((wait) => wait.record).length;
  return `${counted(work.filter((each) => each.isKernel).length, "kernel")} on ` +
    `${counted(new Set(work.map((each) => each.lane)).size, "stream")}, ${
      counted(waits.length, "wait")
    }; ` +
    `${counted(work.filter((each) => each.repair).length, "stream repair")}, ` +
    `${counted(relinked, "wait")} relinked, ${grouped(repaired.length - relinked)} made unknown, ` +
    `${counted(projectedRanges.length, "range")} projected`;
}

export function summaryText(timeline: Timeline): string {
  const { work, label, timedBy } = timeline.recording;
  return [
    printable(`${label}: ${countsLine(timeline)}`),
    ...timedBy.size > 0 ? [printable(`times from ${[...timedBy].join(", then ")}`)] : [],
    ...table(["total", "count", "mean", "top kernels"], topKernels(work)),
    ...table(["busy", "idle", "busy %", "streams"], streamLoads(work)),
    ...table(["stalled", "at", "longest waits"], longestWaits(timeline)),
  ].join("\n");
}

function topKernels(work: Work[]): string[][] {
  return [...Map.groupBy(work.filter((each) => each.isKernel), (each) => each.name)]
    .map(([name, runs]) => ({
      name,
      count: runs.length,
      // Whole nanoseconds add up alike in any order.
      total: runs.reduce((sum, run) => sum + Math.round(run.duration * 1000), 0) / 1000,
    }))
    .sort((a, b) => b.total - a.total || compareText(a.name, b.name)).slice(0, TOP)
    .map((
      { name, count, total },
    ) => [duration(total), grouped(count), duration(total / count), shortened(name)]);
}

function streamLoads(work: Work[]): string[][] {
  const whole = extentOf(work);
  return [...Map.groupBy(work, (each) => each.lane)].sort(([a], [b]) => byLane(a, b)).map(
    ([lane, spans]) => {
      let [busy, reached] = [0, 0];
      for (const span of spans.sort((a, b) => a.start - b.start || a.duration - b.duration)) {
        const since = { start: span.start - whole.start, duration: span.duration };
        busy += Math.max(0, endOf(since) - Math.max(since.start, reached));
        reached = Math.max(reached, endOf(since));
      }
      const share = (100 * busy / (whole.duration || 1)).toFixed(1);
      return [duration(busy), duration(Math.max(0, whole.duration - busy)), share, laneName(lane)];
    },
  );
}

function longestWaits({ arrows, recording }: Timeline): string[][] {
  const { start } = extentOf(recording.work);
  return arrows.filter(({ stall }) => stall > 0).sort((a, b) => b.stall - a.stall).slice(0, TOP)
    .map(({ stall, wait }) => [
      duration(stall),
      duration(wait.start - start),
      `${laneName(wait.lane!)} for stream ${streamName(wait.record!.lane!)}`,
    ]);
}

function shortened(name: string): string {
  const characters = [...name.replace(/^void /, "")];
  return characters.slice(0, NAME_WIDTH).join("") + (characters.length > NAME_WIDTH ? "…" : "");
}

/** Numbers are aligned right; the last column is free text. */
function table(heads: string[], rows: string[][]): string[] {
  const line = (cells: string[]) =>
    cells.map((cell, column) => column < cells.length - 1 ? cell.padStart(10) : printable(cell))
      .join("  ");
  return rows.length === 0 ? [] : ["", ...[heads, ...rows].map(line)];
}
