/** Turns what the supervisor saw into a process's result, with all that stands against a clean one. */
import type { ProcessIdentity, ProcessResult, Survey } from "../model/mod.ts";
import type { Unfinished } from "../replay/mod.ts";
import { counted, grouped } from "../support/format.ts";
import type { Chunk } from "../trace/mod.ts";
import { OUT_OF_MEMORY, REPORTED } from "./guard/guard.ts";
import { launchNames } from "./kernel_names.ts";
import { type CheckOptions, needsTrials } from "./options.ts";
import { resolveFindings, resolveLaunch } from "./resolve.ts";
import type { Supervised } from "./supervisor.ts";
import { ruleFor, type Suppression } from "./suppressions.ts";

const SHOWN_DIVERGENCES = 5;
const SHOWN_FAILURES = 20;

export interface Circumstances {
  identity: ProcessIdentity;
  chunk: Chunk;
  survey: Survey;
  suppressions: Suppression[];
  checks: CheckOptions;
  hasDeclaredBlocks: boolean;
  warnUntranslated: boolean;
}

export function conclude(supervised: Supervised, circumstances: Circumstances): ProcessResult {
  const { ledger, seen } = supervised;
  const { stacks, unsupported } = circumstances.survey;
  const findings = resolveFindings(ledger.findings, stacks, circumstances.chunk);
  const rules = findings.map((finding) => ruleFor(finding, circumstances.suppressions));
  const suppressed = findings.flatMap((finding, index) =>
    rules[index] ? [{ finding, rule: rules[index].text }] : []
  );
  const divergences = (seen?.divergences ?? []).slice(0, SHOWN_DIVERGENCES).map((
    { stack, ...place },
  ) => ({ ...place, at: stacks.resolve(stack) }));
  const total = seen?.launches ?? ledger.position;
  const unguarded = { ...ledger.launches.unguarded };
  const accounted = Object.values(unguarded).reduce(
    (a, b) => a + b,
    ledger.launches.guarded + ledger.launches.partlyGuarded,
  );
  if (circumstances.checks.guard !== "none" && accounted < total) {
    unguarded["cut short by a fault or an error"] = total - accounted;
  }
  const substituted = seen ? seen.substituted.collective + seen.substituted.own : 0;
  if (circumstances.checks.guard !== "none" && substituted > 0) unguarded.substituted = substituted;
  const problems = problemsOf(supervised, circumstances);
  if (!supervised.reachedEnd && suppressed.some(({ finding }) => finding.kind === "device-fault")) {
    problems.push("the replay ended at a suppressed fault; --continue-on-error goes past it");
  }
  return {
    ...circumstances.identity,
    findings: findings.filter((_, index) => !rules[index]),
    suppressed,
    timings: supervised.timings,
    launches: { ...ledger.launches, total: total + substituted, substituted, unguarded },
    readbacks: seen?.readbacks ?? { equal: 0, nondeterministic: 0, diverged: 0, unobserved: 0 },
    unsupported,
    nondeterministic: supervised.nondeterministic.map((launch) => resolveLaunch(launch, stacks)),
    divergences,
    problems,
    notes: notesOf(supervised, circumstances, problems.length > 0),
    isTranslated: seen?.isTranslated ?? false,
    hasHung: supervised.hasHung,
    startupSeconds: supervised.startupSeconds,
  };
}

function problemsOf(
  { ledger, seen, reachedEnd }: Supervised,
  { survey, checks }: Circumstances,
): string[] {
  const problems = [...ledger.problems];
  if (survey.damage) {
    problems.push(`the trace is damaged, and was replayed up to there: ${survey.damage}`);
  }
  for (const [name, count] of Object.entries(survey.unsupported)) {
    problems.push(`${name} is not supported, and was skipped ${counted(count, "time")}`);
  }
  if (!seen) return problems;

  problems.push(...seen.failures.slice(0, SHOWN_FAILURES));
  if (seen.failures.length > SHOWN_FAILURES) {
    problems.push(`${grouped(seen.failures.length - SHOWN_FAILURES)} more events failed`);
  }
  const { unfinished } = seen;
  if (unfinished?.isGuessed) {
    problems.push(
      `${neverFinished(unfinished)}, and the rest of its graph ran without its results`,
    );
  } else if (unfinished?.skipped) {
    const skipped = counted(unfinished.skipped, "operation");
    problems.push(`${neverFinished(unfinished)}, so replay left out ${skipped} queued behind it`);
  }
  const { diverged, nondeterministic } = seen.readbacks;
  if (diverged > 0) {
    problems.push(
      `${counted(diverged, "readback")} diverged from the recording, with no explanation`,
    );
  }
  if (nondeterministic > 0 && checks.requireDeterministic) {
    problems.push(
      `${
        counted(nondeterministic, "readback")
      } cannot be verified, and --require-deterministic is set`,
    );
  }
  if (!reachedEnd) return problems;

  const { deviceError } = survey;
  const hasRecurred = ledger.findings.some(({ kind }) => kind === "device-fault");
  if (deviceError && !hasRecurred && deviceError.event <= (checks.event ?? Infinity)) {
    problems.push(
      `${deviceError.call} (event ${deviceError.event}) reported device error ${deviceError.status} in the ` +
        `recording, and it did not recur; the last launches before it were ${
          launchNames(seen.beforeRecordedError)
        }`,
    );
  }
  const { guarded, partlyGuarded, unguarded } = ledger.launches;
  // A collective is checked from its arguments. Nothing checks a substituted kernel of the program's.
  const isOfAll = checks.event === undefined && checks.kernelFilter === undefined;
  const asked = ledger.selected - (unguarded[REPORTED] ?? 0) + (isOfAll ? seen.substituted.own : 0);
  const reached = guarded + partlyGuarded;
  if (checks.guard !== "none" && reached < asked / 2) {
    problems.push(`the guard reached only ${grouped(reached)} of ${counted(asked, "launch")}`);
  } else if (checks.guard === "none" && OUT_OF_MEMORY in unguarded) {
    problems.push(
      `${counted(unguarded[OUT_OF_MEMORY], "launch")} went unchecked: ${OUT_OF_MEMORY}`,
    );
  }
  return problems;
}

function neverFinished({ call, event }: Unfinished): string {
  return `${call ?? "work on shared memory"} (event ${event}) never finished in the recording`;
}

function notesOf(
  { seen, hasHung }: Supervised,
  circumstances: Circumstances,
  hasProblems: boolean,
): string[] {
  const { survey, checks, hasDeclaredBlocks, warnUntranslated } = circumstances;
  const notes = [...survey.notes];
  if (
    needsTrials(checks) && checks.guard !== "segments" && !hasDeclaredBlocks &&
    survey.count("allocateBlock") === 0
  ) {
    const strict = checks.strict ? ", so --regions-strict had no pool's blocks to check" : "";
    notes.push(
      `the trace has only the driver's allocations${strict}. If the program has a pool of its own, ` +
        "overruns inside it are not seen: declare its blocks in a sidecar, or for JAX record with " +
        "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
    );
  }
  if (hasHung && survey.importsMemory) {
    notes.push(
      "the process opened another's memory, and replay has no peer: a kernel that waits there is " +
        "substituted only if its arguments, or tables that the host uploaded, lead to it",
    );
  }
  if (!seen) return notes;
  if (seen.substituted.own > 0) {
    const launches = counted(seen.substituted.own, "launch");
    notes.push(
      `${launches} on memory shared with another process went unchecked, with recorded ` +
        "results put in. If no kernel waits there, record with GTRACE_SUBSTITUTE_MB=0",
    );
  }
  if (seen.unfinished?.skipped === 0 && !seen.unfinished.isGuessed) {
    notes.push(neverFinished(seen.unfinished));
  }
  if (checks.poison && seen.readbacks.nondeterministic > 0) {
    notes.push(
      `--poison cannot see through the ${
        counted(seen.readbacks.nondeterministic, "readback")
      } that change from run to run`,
    );
  }
  if (checks.poison && hasDeclaredBlocks) {
    notes.push(
      "--poison does not fill blocks from sidecars, which may hold data when they are declared",
    );
  }
  if (seen.isTranslated) {
    notes.push(
      "memory is not at its recorded addresses: arguments were translated, and pointers stored in device memory were not",
    );
  }
  if (warnUntranslated || hasProblems) notes.push(...seen.untranslated);
  else if (seen.untranslated.length > 0) {
    notes.push(
      `${
        counted(seen.untranslated.length, "argument")
      } pointed to memory that is not in the trace; --warn-untranslated-args names each`,
    );
  }
  if (seen.forcedWaits > 0) {
    notes.push(
      `${
        counted(seen.forcedWaits, "wait")
      } for a value in memory ended with no write in the trace to end it`,
    );
  }
  return notes;
}
