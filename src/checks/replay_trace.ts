/** Replays the chosen processes of a trace, one after another. */
import {
  type ProcessResult,
  type RegionOptions,
  regionsOf,
  type ReplayResult,
  storageProblems,
  Survey,
  windowlessProcesses,
} from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import type { ReplayOptions } from "../replay/mod.ts";
import { UserError } from "../support/errors.ts";
import { counted } from "../support/format.ts";
import { inform, progressBar, warn } from "../support/terminal.ts";
import {
  type Chunk,
  type Identity,
  narrowed,
  type RecordedProcess,
  type Trace,
} from "../trace/mod.ts";
import { conclude } from "./conclusion.ts";
import { emptyLedger } from "./ledger.ts";
import type { CheckOptions } from "./options.ts";
import type { Message } from "./protocol.ts";
import { checkSelection, chunksAround } from "./selection.ts";
import { supervise } from "./supervisor.ts";
import type { Suppression } from "./suppressions.ts";
import { Workers } from "./workers.ts";

export interface ReplayRequest {
  trace: Trace;
  processes: RecordedProcess[];
  /** How they were chosen, which also holds for those that have no window. */
  identity: Identity;
  regions: RegionOptions;
  options: ReplayOptions;
  checks: CheckOptions;
  suppressions: Suppression[];
  /** Prints a line this often. */
  progressSeconds?: number;
}

/** Throws a `UserError` if a replay cannot start. */
export async function replayTrace(request: ReplayRequest): Promise<ReplayResult> {
  const start = performance.now();
  const { trace, processes, checks } = request;
  checkSelection(trace, processes, checks);
  const problems = [...trace.problems, ...storageProblems(processes, request.regions)];
  if (processes.length === 0) {
    problems.push(
      "no process in the trace used the GPU, or no window opened, so nothing was checked",
    );
  } else {
    const absent = trace.recordings.flatMap(({ manifest }) =>
      windowlessProcesses(narrowed(manifest.end, request.identity))
    );
    for (const { text, hasFailed } of absent) hasFailed ? problems.push(text) : warn(text);
  }

  const results: ProcessResult[] = [];

  for (const process of processes) {
    if (process.chunks.length === 0) problems.push(`process ${process.pid} has no events`);
    for (const chunk of chunksAround(process, checks.event)) {
      results.push(await replayChunk(request, process, chunk));
    }
  }
  return { processes: results, problems, seconds: (performance.now() - start) / 1000 };
}

/** The workers that replay a chunk, and what is known about it beforehand. */
export function workersFor(
  request: ReplayRequest,
  process: RecordedProcess,
  chunk: Chunk,
): { workers: Workers; survey: Survey; regions: RegionLog } {
  const { trace, checks, options } = request;
  if (process.recording.manifest.withoutData) {
    throw new UserError(
      `${trace.path} was recorded with --no-data, so it cannot be replayed: record again without it`,
    );
  }
  const survey = new Survey(chunk);
  const regions = regionsOf(trace, process, request.regions, warn);
  const clockWarning = regions.clockWarning(0, survey.endTime);
  if (clockWarning) warn(clockWarning);

  const given = { trace: trace.path, chunk: chunk.path, regions: request.regions, options, checks };
  const learned = { ledger: emptyLedger(), faults: {}, watchUntil: 0, skipped: [], handshakes: {} };
  const workers = new Workers(
    { ...given, ...learned },
    listener(request, process.pid, survey.process?.number ?? 0, survey.events),
  );
  return { workers, survey, regions };
}

async function replayChunk(
  request: ReplayRequest,
  process: RecordedProcess,
  chunk: Chunk,
): Promise<ProcessResult> {
  const { checks, options, suppressions } = request;
  const { workers, survey, regions } = workersFor(request, process, chunk);
  const supervised = await supervise(workers, chunk, survey, regions);
  const rank = survey.process?.rank ?? -1;
  return conclude(supervised, {
    identity: {
      host: process.recording.manifest.host,
      rank: rank < 0 ? null : rank,
      pid: process.pid,
    },
    chunk,
    survey,
    suppressions,
    checks,
    hasDeclaredBlocks: Iterator.from(regions.records()).some((record) => record.kind === "block"),
    warnUntranslated: options.warnUntranslated,
  });
}

function listener(
  { progressSeconds = Infinity }: ReplayRequest,
  pid: number,
  first: number,
  events: number,
): (message: Message) => void {
  const showProgress = progressBar();
  const warned = new Set<string>();
  let printedAt = performance.now();
  return (message) => {
    if (message.type === "log") inform(message.text);
    else if (message.type === "warning") {
      if (!warned.has(message.text)) warn(message.text);
      warned.add(message.text);
    } else if (message.type === "progress") {
      showProgress(`replaying process ${pid}`, message.event - first, events);
      if (performance.now() - printedAt < 1000 * progressSeconds) return;
      printedAt = performance.now();
      inform(
        `process ${pid}: event ${message.event} of ${first + events}, ${
          counted(message.launches, "launch")
        }`,
      );
    }
  };
}
