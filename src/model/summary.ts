/** What a trace holds, as plain JSON values. */
import { progressBar } from "../support/terminal.ts";
import {
  type Chunk,
  folderBytes,
  Payloads,
  type RecordedProcess,
  type Trace,
} from "../trace/mod.ts";
import { type Failure, type FirstFailure, firstFailure } from "./first_failure.ts";
import { failureOf } from "./process_failure.ts";
import { regionsOf } from "./sidecars.ts";
import { Survey } from "./survey.ts";

export interface ProcessSummary {
  host: string;
  pid: number;
  /** Counts the programs that had this pid, from 0. */
  image: number;
  rank: number | null;
  command: string[];
  environment: string[];
  /** Null if it ended without calling `exit`. */
  exit_code: number | null;
  seconds: number;
  devices: { ordinal: number; name: string; architecture: string; peak_bytes: number }[];
  counts: Record<
    | "events"
    | "launches"
    | "graph_launches"
    | "kernels"
    | "allocations"
    | "blocks"
    | "uploads"
    | "readbacks"
    | "copies"
    | "fills",
    number
  >;
  uploaded_bytes: number;
  /** Records in sidecars. */
  regions: { blocks: number; segments: number };
  failed_calls: Record<string, number>;
  device_error: { event: number; status: number; call: string } | null;
  /** Null too for a process without a rank. */
  failure: Failure | null;
  unsupported: Record<string, number>;
  warnings: string[];
}

export interface TraceSummary {
  path: string;
  format: number;
  bytes: number;
  /** Nothing is missing or damaged. */
  complete: boolean;
  /** It is complete, and holds no unsupported call. */
  replayable: boolean;
  problems: string[];
  /** Among the ranks in `processes`. */
  first_failure: FirstFailure | null;
  recordings: {
    host: string;
    command: string[];
    started_at: string;
    release: string;
    status: number | null;
  }[];
  processes: ProcessSummary[];
}

export function summarize(trace: Trace, processes: RecordedProcess[]): TraceSummary {
  const problems = [...trace.problems];
  const summaries = trace.recordings.flatMap((recording) => {
    const own = processes.filter((process) => process.recording === recording);
    if (own.length === 0) return [];
    using payloads = new Payloads(recording);
    payloads.verify(progressBar().bind(null, "checking the packs"));
    problems.push(...payloads.damage);
    return own.flatMap((process) =>
      process.chunks.map((chunk) => summarizeChunk(trace, process, chunk, payloads, problems))
    );
  });
  const complete = problems.length === 0;
  return {
    path: trace.path,
    format: Math.max(...trace.recordings.map(({ manifest }) => manifest.version)),
    bytes: folderBytes(trace.path),
    complete,
    replayable: complete && summaries.every((it) => Object.keys(it.unsupported).length === 0),
    problems,
    first_failure: firstFailure(
      summaries.flatMap(({ failure }) => failure ?? []),
      complete && processes.length === trace.processes.length,
    ),
    recordings: trace.recordings.map(({ manifest: { host, command, startedAt, release, end } }) => (
      { host, command, started_at: startedAt, release, status: end?.status ?? null }
    )),
    processes: summaries,
  };
}

function summarizeChunk(
  trace: Trace,
  process: RecordedProcess,
  chunk: Chunk,
  payloads: Payloads,
  problems: string[],
): ProcessSummary {
  const { pid } = process;
  const [showProgress, chunkBytes] = [progressBar(), folderBytes(chunk.path)];
  let firstWithoutData: number | undefined;
  const firstTimes = new Map<number, number>();
  const survey = new Survey(chunk, (event, bytesRead) => {
    showProgress(`reading process ${pid}`, bytesRead, chunkBytes);
    if (event.status !== 0 && !firstTimes.has(event.status)) {
      firstTimes.set(event.status, event.time);
    }
    const work = "work" in event ? event.work : event;
    if ("content" in work && work.content.form === "stored" && !payloads.has(work.content)) {
      firstWithoutData ??= event.number;
    }
  });
  if (survey.damage) problems.push(`process ${pid}: ${survey.damage}`);
  if (firstWithoutData !== undefined) {
    problems.push(`process ${pid}: the data of event ${firstWithoutData} is not in the packs`);
  }

  const warnings = [...survey.notes];
  const log = regionsOf(
    trace,
    process,
    { useOwn: true, extraPaths: [] },
    (text) => warnings.push(text),
  );
  warnings.push(...[log.clockWarning(0, survey.endTime) ?? []].flat());
  const regions = { blocks: 0, segments: 0 };
  for (const { op, kind } of log.records()) if (op === "add") regions[`${kind}s`]++;
  if (survey.count("unseen") > 0 && regions.segments === 0) {
    warnings.push("it uses memory that no recorded call made; declare that in a region sidecar");
  }
  const rank = survey.process?.rank ?? -1;
  return {
    host: process.recording.manifest.host,
    pid,
    image: process.incarnation,
    rank: rank < 0 ? null : rank,
    command: survey.process?.command ?? [],
    environment: survey.process?.environment ?? [],
    exit_code: survey.exitCode ?? null,
    seconds: (survey.endTime - survey.startTime) / 1e9,
    devices: survey.devices.map(({ ordinal, name, architecture }) => ({
      ordinal,
      name,
      architecture,
      peak_bytes: survey.peakBytes.get(ordinal) ?? 0,
    })),
    counts: {
      events: survey.events,
      launches: survey.count("launch"),
      graph_launches: survey.count("launchGraph"),
      kernels: survey.count("kernel"),
      allocations: survey.count("allocate") + survey.count("map"),
      blocks: survey.count("allocateBlock"),
      uploads: survey.count("upload"),
      readbacks: survey.count("readback"),
      copies: survey.count("copy"),
      fills: survey.count("fill"),
    },
    uploaded_bytes: survey.uploadedBytes,
    regions,
    failed_calls: survey.failedCalls,
    device_error: survey.deviceError ?? null,
    failure: failureOf(trace, process, survey, firstTimes),
    unsupported: survey.unsupported,
    warnings,
  };
}
