/** Refuses a choice of launches that matches none, which would otherwise look like a clean run. */
import { UserError } from "../support/errors.ts";
import { type Chunk, EventReader, type RecordedProcess } from "../trace/mod.ts";
import { isNamed, memoized, nameFilter } from "./kernel_names.ts";
import type { CheckOptions } from "./options.ts";
import { LISTING, runsOf } from "./recorded_runs.ts";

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
  if (event !== undefined && !processes.some((process) => hasWorkAt(process, event))) {
    throw new UserError(`event ${event} is not a launch or a copy; ${LISTING}`);
  }
  const wasLaunched = (matches: (symbol: string) => boolean): boolean =>
    runsOf(processes, event).some((run) =>
      (event ?? run.event) === run.event && matches(run.kernel.name)
    );
  const place = event === undefined ? "" : ` at event ${event}`;
  if (kernelFilter !== undefined && !wasLaunched(nameFilter(kernelFilter))) {
    throw new UserError(
      `no kernel whose name holds "${kernelFilter}" was launched${place}; ${LISTING}`,
    );
  }
  for (const { name } of replacements) {
    if (wasLaunched(memoized((symbol) => isNamed(symbol, name)))) continue;
    throw new UserError(`no kernel named "${name}" was launched${place}; ${LISTING}`);
  }
}

function hasWorkAt(process: RecordedProcess, event: number): boolean {
  return chunksAround(process, event).some((chunk) => {
    using reader = new EventReader(chunk, ({ number }) => number === event);
    const found = reader.next();
    return found?.status === 0 && WORK.includes(found.op);
  });
}
