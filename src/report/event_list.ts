/** A trace's events, filtered, as JSON values and as lines. */
import { kernelNames } from "../../ffi/bridge.ts";
import { type SourceFrame, Stacks } from "../model/mod.ts";
import { printable } from "../support/format.ts";
import {
  callName,
  type Chunk,
  describeEvent,
  type Event,
  EventReader,
  OPERATION_IDS,
  type RecordedProcess,
} from "../trace/mod.ts";
import { placeOf } from "./source.ts";

const MAX_FIELD_LENGTH = 80;
const STACK_PARTS: number[] = [OPERATION_IDS.frame, OPERATION_IDS.frameSource];

export interface EventFilter {
  call?: string;
  op?: string[];
  kernel?: string;
  from?: number;
  to?: number;
  failed?: boolean;
  /** Adds each event's stack. */
  stacks?: boolean;
}

export interface ListedEvent extends Record<string, unknown> {
  pid: number;
  /** Counts the programs that had this pid, from 0. */
  image: number;
  event: number;
  call: string;
  time_ns: number;
  status: number;
  stack?: SourceFrame[];
}

/** Damage that cuts a list short is added to `problems`. */
export function* listEvents(
  processes: RecordedProcess[],
  filter: EventFilter,
  problems: string[],
): Iterable<ListedEvent> {
  for (const process of processes) {
    for (const chunk of process.chunks) yield* listChunk(process, chunk, filter, problems);
  }
}

function* listChunk(
  { pid, incarnation }: RecordedProcess,
  chunk: Chunk,
  filter: EventFilter,
  problems: string[],
): Iterable<ListedEvent> {
  const stacks = new Stacks();
  // A native frame is named just after its batch, so those that come later are read ahead.
  if (filter.stacks) {
    using ahead = new EventReader(chunk, ({ operation }) => STACK_PARTS.includes(operation));
    for (const event of ahead) {
      if (event.op === "frame" || event.op === "frameSource") stacks.add(event);
    }
  }
  const kernels = new Map<number, { symbol: string; short: string; full: string }>();
  using reader = new EventReader(
    chunk,
    ({ number, operation }) => number >= (filter.from ?? 0) || operation === OPERATION_IDS.kernel,
  );
  for (const event of reader) {
    if (event.number > (filter.to ?? Infinity)) return;
    if (event.op === "kernel") {
      kernels.set(event.id, { symbol: event.name, ...kernelNames(event.name) });
    }
    const work = "work" in event ? event.work : event;
    const names = work.op === "launch" ? kernels.get(work.kernel) : undefined;
    if (!matches(event, Object.values(names ?? {}), filter)) continue;
    const { number, time, duration, thread, context, status } = event;
    yield {
      pid,
      image: incarnation,
      event: number,
      call: callName(event),
      time_ns: time,
      duration_ns: duration,
      thread,
      context,
      status,
      ...describeEvent(event),
      ...names && { name: names.short },
      ...filter.stacks && { stack: stacks.resolve(event.stack) },
    };
  }
  if (reader.damage) problems.push(`process ${pid}: ${reader.damage}`);
}

function matches(
  event: Event,
  kernelNames: string[],
  { call, op, kernel, from, failed }: EventFilter,
): boolean {
  return (op ? op.includes(event.op) : !STACK_PARTS.includes(OPERATION_IDS[event.op])) &&
    event.number >= (from ?? 0) &&
    (!failed || event.status !== 0) &&
    (call === undefined || callName(event).includes(call)) &&
    (kernel === undefined || kernelNames.some((name) => name.includes(kernel)));
}

export function eventLine(listed: ListedEvent): string {
  const {
    pid,
    image: _image,
    event,
    call,
    time_ns,
    status,
    stack,
    name,
    duration_ns: _duration,
    thread: _thread,
    context: _context,
    op,
    ...fields
  } = listed;
  const isTelling = ([field, value]: [string, unknown]): boolean =>
    !(value === 0 && /Pitch$|^ticket$/.test(field) || value === 1 && /^(rows|layers)$/.test(field));
  const shown = Object.entries(fields).filter(isTelling).map(([field, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return `${field}=${
      text.length > MAX_FIELD_LENGTH ? `${text.slice(0, MAX_FIELD_LENGTH)}…` : text
    }`;
  });
  const head = [pid, String(event).padStart(7), (time_ns / 1e9).toFixed(6).padStart(11), call];
  const middle = [
    call.startsWith("gtrace:") ? [] : op,
    name ?? [],
    status === 0 ? [] : `FAILED(${status})`,
  ].flat();
  const frames = (stack ?? []).map((frame) =>
    `\n${"".padEnd(24)}${printable(`${placeOf(frame)} in ${frame.function}`)}`
  );
  return printable([...head, ...middle, ...shown].join(" ")) + frames.join("");
}
