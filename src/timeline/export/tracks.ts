/** Sorts events into the processes, rows and slices that Perfetto draws. */
import { countBelow, entry } from "../collections.ts";
import {
  LANE_RANGE_CATEGORY,
  nanosecondsOf,
  numberOf,
  textOf,
  type TraceEvent,
  wideValue,
} from "../trace_event.ts";

export interface Slice {
  start: bigint;
  /** Unset for an instant. */
  end?: bigint;
  name: string;
  category: string;
  /** JSON text, which is far smaller than the objects. */
  args: string;
  flows?: number[];
}

export interface Row {
  name: string;
  /** By start, the outer one first. */
  slices: Slice[];
}

export interface Process {
  name: string;
  label?: string;
  rows: Map<string, Row>;
  counters: Map<string, { time: bigint; value: number }[]>;
}

/** `leftOut` counts the events that have no form here. */
export async function gatherTracks(batches: AsyncIterable<TraceEvent[]>) {
  const processes = new Map<string, Process>();
  const flows = new Map<string, { row: Row; time: bigint }[]>();
  const names = new Map<unknown, string>();
  const intern = (name: unknown) => entry(names, name, () => textOf(name ?? ""));
  let leftOut = 0;

  for await (const batch of batches) {
    for (const event of batch) {
      const { ph, name, cat, pid, id, dur, args } = event.fields;
      const process = entry(
        processes,
        `${pid}`,
        (): Process => ({ name: `${pid}`, rows: new Map(), counters: new Map() }),
      );
      const tid = `${wideValue(event, "tid")}`;
      const row = entry(process.rows, tid, () => ({ name: tid, slices: [] }));
      const start = ph === "M" ? undefined : nanosecondsOf(event);
      const count = (counter: string, value: unknown) => {
        if (typeof value === "number") {
          entry(process.counters, counter, () => []).push({ time: start!, value });
        }
      };
      if (ph === "M") {
        if (name === "process_name") process.name = textOf(args?.name);
        if (name === "process_labels") process.label = textOf(args?.labels);
        if (name === "thread_name") row.name = textOf(args?.name);
      } else if (start === undefined || start < 0n) leftOut++;
      else if (ph === "s" || ph === "t" || ph === "f") {
        entry(flows, `${cat} ${id}`, () => []).push({ row, time: start });
      } else if (ph === "C") { for (const key in args) count(`${name} ${key}`, args[key]); }
      else if (ph === "X" || ph === "i" || ph === "I") {
        const length = Math.round(numberOf(dur) * 1000);
        const end = ph === "X"
          ? start + BigInt(Number.isFinite(length) && length > 0 ? length : 0)
          : undefined;
        row.slices.push({
          start,
          end,
          name: intern(name),
          category: intern(cat),
          args: argumentsOf(event),
        });
        if (name === "[memory]") {
          count(`bytes allocated on device ${args?.["Device Id"]}`, args?.["Total Allocated"]);
        }
      } else leftOut++;
    }
  }

  for (const { rows } of processes.values()) {
    for (const { slices } of rows.values()) {
      slices.sort(outerFirst);
    }
  }
  [...flows.values()].forEach((ends, index) => {
    if (ends.length < 2) return;
    for (const { row, time } of ends) {
      const slice = row.slices[countBelow(row.slices, ({ start }) => Number(start - time), 1) - 1];
      if (slice) (slice.flows ??= []).push(index + 1);
    }
  });
  return { processes: [...processes.values()], leftOut };
}

/** A range that covers one kernel exactly goes around it, so that arrows end on the kernel. */
function outerFirst(a: Slice, b: Slice): number {
  return Number(a.start - b.start || (b.end ?? b.start) - (a.end ?? a.start)) ||
    Number(b.category === LANE_RANGE_CATEGORY) - Number(a.category === LANE_RANGE_CATEGORY);
}

function argumentsOf(event: TraceEvent): string {
  const { args } = event.fields;
  if (typeof args !== "object" || args === null) return "{}";
  const exact = Object.keys(args).map((key) => {
    const value = wideValue(event, key, "args");
    return [key, typeof value === "bigint" ? `${value}` : value];
  });
  return JSON.stringify(Object.fromEntries(exact));
}

/** Perfetto drops slices that overlap without nesting, so those go to further tracks. */
export function nestedLayers(slices: Slice[]): Slice[][] {
  const layers: { slices: Slice[]; openEnds: bigint[] }[] = [];
  for (const slice of slices) {
    const end = slice.end ?? slice.start;
    let layer = layers.find(({ openEnds }) => {
      while (openEnds.length > 0 && openEnds.at(-1)! <= slice.start) openEnds.pop();
      return end <= (openEnds.at(-1) ?? end);
    });
    if (!layer) layers.push(layer = { slices: [], openEnds: [] });
    layer.slices.push(slice);
    layer.openEnds.push(end);
  }
  return layers.map((layer) => layer.slices);
}
