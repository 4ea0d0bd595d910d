/** Refuses a choice of launches that matches none, which would otherwise look like a clean run. */
import { UserError } from "../support/errors.ts";
import {
  type BatchReader,
  type Chunk,
  EventReader,
  OPERATION_IDS,
  type RecordedProcess,
} from "../trace/mod.ts";
import { isNamed, nameFilter } from "./kernel_names.ts";
import type { CheckOptions } from "./options.ts";

const WORK = ["launch", "launchGraph", "upload", "copy", "fill", "readback", "collective"];

/** A process's events are numbered on from one chunk to the next, so only one can hold `event`. */
export function chunksAround({ chunks }: RecordedProcess, event: number | undefined): Chunk[] {
  if (event === undefined || chunks.length === 1) return chunks;
  const startsInTime = (chunk: Chunk): boolean => {
    using reader = new EventReader(chunk);
    return (reader.next()?.number ?? Infinity) <= event;
  };
  return chunks.filter(startsInTime).slice(-1);
}

export function checkSelection(
  processes: RecordedProcess[],
  { event, kernelFilter, replacements }: CheckOptions,
): void {
  if (event === undefined && kernelFilter === undefined && replacements.length === 0) return;
  const kernels = new Set<string>();
  let hasEvent = event === undefined;
  const wants = ({ operation, number }: BatchReader): boolean =>
    operation === OPERATION_IDS.kernel || number === event;
  for (const chunk of processes.flatMap((process) => process.chunks)) {
    using reader = new EventReader(chunk, wants);
    for (const found of reader) {
      if (found.op === "kernel") kernels.add(found.name);
      else hasEvent ||= found.status === 0 && WORK.includes(found.op);
    }
  }
  const listing = "`gtrace events --op launch` lists the launches";
  if (!hasEvent) throw new UserError(`event ${event} is not a launch or a copy; ${listing}`);
  if (kernelFilter !== undefined && ![...kernels].some(nameFilter(kernelFilter))) {
    throw new UserError(`no kernel's name holds "${kernelFilter}"; ${listing}`);
  }
  const unknown = replacements.find(({ name }) =>
    ![...kernels].some((symbol) => isNamed(symbol, name))
  );
  if (unknown) throw new UserError(`no kernel is named "${unknown.name}"; ${listing}`);
}
