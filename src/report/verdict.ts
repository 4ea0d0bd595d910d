/** What a result adds up to. */
import type { LaunchCounts, ReadbackCounts, ReplayResult } from "../model/mod.ts";
import { STATUS } from "../support/errors.ts";
import { tally } from "../support/format.ts";

export interface Totals {
  launches: LaunchCounts;
  readbacks: ReadbackCounts;
  unsupported: Record<string, number>;
  /** Each names its process where there are several. */
  problems: string[];
  notes: string[];
}

export function verdictOf(
  { processes, problems }: ReplayResult,
): "clean" | "findings" | "incomplete" {
  if (processes.some((it) => it.findings.length > 0)) return "findings";
  return problems.length > 0 || processes.some((it) => it.problems.length > 0)
    ? "incomplete"
    : "clean";
}

export function exitStatus(result: ReplayResult): number {
  const verdict = verdictOf(result);
  return verdict === "incomplete" && result.processes.some((it) => it.hasHung)
    ? STATUS.watchdog
    : STATUS[verdict];
}

function sum<T extends object>(parts: T[], zero: T): T {
  const total = zero as Record<string, number>;
  for (const [name, count] of parts.flatMap((part) => Object.entries(part))) {
    if (typeof count === "number") tally(total, name, count);
  }
  return zero;
}

export function totalsOf({ processes, problems }: ReplayResult): Totals {
  const launches = processes.map((it) => it.launches);
  const unguarded = sum(launches.map((it) => it.unguarded), {});
  const partlyGuardedFor = sum(launches.map((it) => it.partlyGuardedFor), {});
  const labelled = (list: "problems" | "notes"): string[] =>
    processes.flatMap((it) =>
      it[list].map((text) => processes.length > 1 ? `process ${it.pid}: ${text}` : text)
    );
  return {
    launches: sum(launches, {
      total: 0,
      substituted: 0,
      guarded: 0,
      partlyGuarded: 0,
      unguarded,
      partlyGuardedFor,
    }),
    readbacks: sum(processes.map((it) => it.readbacks), {
      equal: 0,
      nondeterministic: 0,
      diverged: 0,
      unobserved: 0,
    }),
    unsupported: sum(processes.map((it) => it.unsupported), {}),
    problems: [...problems, ...labelled("problems")],
    notes: labelled("notes"),
  };
}
