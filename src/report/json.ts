/** The report as JSON. Its fields are a contract: docs/report.md lists them. */
import { kernelNames } from "../../ffi/bridge.ts";
import type {
  BlockFacts,
  Finding,
  KernelTiming,
  LaunchFacts,
  ProcessIdentity,
  ReplayResult,
} from "../model/mod.ts";
import { hex } from "../support/format.ts";
import { totalsOf, verdictOf } from "./verdict.ts";

const REPORT_VERSION = 1;

type Json = Record<string, unknown>;

function blockJson(block: BlockFacts | undefined): Json | null {
  if (!block) return null;
  return {
    address: hex(block.address),
    bytes: block.bytes,
    allocated_at: block.allocatedAt,
    freed_at: block.freedAt,
  };
}

function launchJson(launch: LaunchFacts, { host, rank, pid }: ProcessIdentity): Json {
  const { event, node, call, symbol, stream, grid, threads, scalars } = launch;
  const { short, full } = symbol === null ? { short: null, full: null } : kernelNames(symbol);
  return {
    host,
    rank,
    pid,
    event,
    node,
    call,
    kernel: short,
    signature: full,
    symbol,
    stream,
    grid,
    threads,
    scalars,
    launched_at: launch.launchedAt,
  };
}

function findingJson(finding: Finding, process: ProcessIdentity): Json {
  const { kind, side, count, argument, access, distance, error, message } = finding;
  return {
    kind,
    side: side ?? null,
    count,
    ...launchJson(finding, process),
    argument: argument ? { index: argument.index, offset: argument.offset } : null,
    pointer: argument && hex(argument.address),
    block: blockJson(finding.block),
    neighbour: blockJson(finding.neighbour),
    other: finding.other && launchJson(finding.other, process),
    ranges: finding.ranges ?? [],
    test: finding.test ?? null,
    access,
    distance,
    error,
    message,
  };
}

function timingJson(
  { symbol, launches, milliseconds, replacement }: KernelTiming,
  { host, rank, pid }: ProcessIdentity,
): Json {
  return {
    host,
    rank,
    pid,
    kernel: kernelNames(symbol).short,
    symbol,
    launches,
    milliseconds,
    replacement: replacement && {
      path: replacement.path,
      milliseconds: replacement.milliseconds,
      changed_launches: replacement.changedLaunches,
      first_changed_event: replacement.firstChangedEvent,
    },
  };
}

export function reportJson(result: ReplayResult): Json {
  const { processes } = result;
  const { launches, readbacks, unsupported, problems, notes } = totalsOf(result);
  const rounded = (seconds: number): number => Number(seconds.toFixed(4));
  return {
    version: REPORT_VERSION,
    verdict: verdictOf(result),
    findings: processes.flatMap((process) =>
      process.findings.map((it) => findingJson(it, process))
    ),
    suppressed: processes.flatMap((process) =>
      process.suppressed.map(({ finding, rule }) => ({ ...findingJson(finding, process), rule }))
    ),
    launches: {
      total: launches.total,
      substituted: launches.substituted,
      guarded: launches.guarded,
      partly_guarded: launches.partlyGuarded,
      unguarded: launches.unguarded,
      partly_guarded_for: launches.partlyGuardedFor,
    },
    readbacks: {
      equal: readbacks.equal,
      nondeterministic: readbacks.nondeterministic,
      diverged: readbacks.diverged,
    },
    unobserved_readbacks: readbacks.unobserved,
    nondeterministic_launches: processes.flatMap((process) =>
      process.nondeterministic.map((it) => launchJson(it, process))
    ),
    divergences: processes.flatMap(({ host, rank, pid, divergences }) =>
      divergences.map(({ event, address, bytes, at }) => ({
        host,
        rank,
        pid,
        event,
        address: hex(address),
        bytes,
        read_at: at,
      }))
    ),
    unsupported,
    timings: processes.flatMap((process) =>
      process.timings.map((timing) => timingJson(timing, process))
    ),
    translated: processes.some((it) => it.isTranslated),
    problems,
    notes,
    seconds: {
      startup: rounded(processes.reduce((sum, it) => sum + it.startupSeconds, 0)),
      total: rounded(result.seconds),
    },
  };
}

/** The report of a replay that could not start. */
export function failureJson(reason: string): Json {
  return reportJson({ processes: [], problems: [reason], seconds: 0 });
}
