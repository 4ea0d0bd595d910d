/** Replays the chosen processes of a trace, one after another. */
import {
  type ProcessResult,
  type RegionOptions,
  regionsOf,
  type ReplayResult,
  Survey,
} from "../model/mod.ts";
import type { ReplayOptions } from "../replay/mod.ts";
import { UserError } from "../support/errors.ts";
import { counted } from "../support/format.ts";
import { inform, progressBar, warn } from "../support/terminal.ts";
import { type Chunk, Payloads, type RecordedProcess, type Trace } from "../trace/mod.ts";
import { conclude } from "./conclusion.ts";
import { emptyLedger } from "./ledger.ts";
import { type CheckOptions, needsTrials } from "./options.ts";
import type { Message } from "./protocol.ts";
import { optionsFor, Supervisor } from "./supervisor.ts";

export interface ReplayRequest {
  trace: Trace;
  processes: RecordedProcess[];
  regions: RegionOptions;
  options: ReplayOptions;
  checks: CheckOptions;
  /** A line on stderr after this many launches, or seconds. */
  heartbeat: { launches?: number; seconds?: number };
}

/** Throws a `UserError` if a replay cannot start. */
export async function replayTrace(request: ReplayRequest): Promise<ReplayResult> {
  const start = performance.now();
  const { trace, processes, checks } = request;
  const problems = [...trace.problems];
  for (const recording of new Set(processes.map((process) => process.recording))) {
    using payloads = new Payloads(recording);
    problems.push(...payloads.damage.map((damage) => `the trace is damaged: ${damage}`));
  }
  if (processes.length === 0) {
    problems.push("no process in the trace used the GPU, so nothing was checked");
  }

  const results: ProcessResult[] = [];
  let selected = 0;
  for (const process of processes) {
    if (process.chunks.length === 0) problems.push(`process ${process.pid} has no events`);
    for (const chunk of process.chunks) {
      const replayed = await replayChunk(request, process, chunk);
      results.push(replayed.result);
      selected += replayed.selected;
    }
  }
  const isNarrowed = needsTrials(checks) &&
    (checks.event !== undefined || checks.kernelFilter !== undefined);
  if (
    isNarrowed && selected === 0 &&
    results.every((it) => it.findings.length + it.problems.length === 0)
  ) {
    throw new UserError(
      "no launch matches --event or --kernel-filter; `gtrace events --op launch` lists them",
    );
  }
  return { processes: results, problems, seconds: (performance.now() - start) / 1000 };
}

async function replayChunk(
  request: ReplayRequest,
  process: RecordedProcess,
  chunk: Chunk,
): Promise<{ result: ProcessResult; selected: number }> {
  const { trace, checks } = request;
  const survey = new Survey(chunk);
  const regions = regionsOf(trace, process, request.regions, warn);
  const clockWarning = regions.clockWarning(0, survey.endTime);
  if (clockWarning) warn(clockWarning);

  const options = optionsFor(request);
  const task = {
    trace: trace.path,
    chunk: chunk.path,
    regions: request.regions,
    options,
    checks,
    ledger: emptyLedger(),
    faults: {},
    watchUntil: 0,
    skipped: [],
  };
  const supervised = await new Supervisor(
    task,
    survey,
    listener(request, process.pid, survey.events),
  ).run();
  const rank = survey.process?.rank ?? -1;
  const result = conclude(supervised, {
    identity: {
      host: process.recording.manifest.host,
      rank: rank < 0 ? null : rank,
      pid: process.pid,
    },
    survey,
    checks,
    hasDeclaredBlocks: Iterator.from(regions.records()).some((record) => record.kind === "block"),
    warnUntranslated: options.warnUntranslated,
  });
  return { result, selected: supervised.ledger.selected };
}

function listener(
  { heartbeat }: ReplayRequest,
  pid: number,
  events: number,
): (message: Message) => void {
  const showProgress = progressBar();
  const warned = new Set<string>();
  let last = { launches: 0, at: performance.now() };
  return (message) => {
    if (message.type === "log") inform(message.text);
    else if (message.type === "warning") {
      if (!warned.has(message.text)) warn(message.text);
      warned.add(message.text);
    } else if (message.type === "progress") {
      showProgress(`replaying process ${pid}`, message.event, events);
      const isDue = message.launches - last.launches >= (heartbeat.launches ?? Infinity) ||
        performance.now() - last.at >= 1000 * (heartbeat.seconds ?? Infinity);
      if (!isDue) return;
      last = { launches: message.launches, at: performance.now() };
      inform(
        `process ${pid}: event ${message.event} of ${events}, ${
          counted(message.launches, "launch")
        }`,
      );
    }
  };
}
