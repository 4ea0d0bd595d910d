/** Turns what the supervisor saw into a process's result, with all that stands against a clean one. */
import type {
  BlockFacts,
  Finding,
  LaunchFacts,
  ProcessIdentity,
  ProcessResult,
  Survey,
} from "../model/mod.ts";
import { counted, grouped } from "../support/format.ts";
import { type CheckOptions, needsTrials } from "./options.ts";
import { launchNames, type Supervised } from "./supervisor.ts";

const SHOWN_DIVERGENCES = 5;
const SHOWN_FAILURES = 20;

export interface Circumstances {
  identity: ProcessIdentity;
  survey: Survey;
  checks: CheckOptions;
  hasDeclaredBlocks: boolean;
  warnUntranslated: boolean;
}

export function conclude(supervised: Supervised, circumstances: Circumstances): ProcessResult {
  const { ledger, seen } = supervised;
  const { stacks, unsupported } = circumstances.survey;
  const launch = <T extends LaunchFacts<number>>(it: T): Omit<T, "launchedAt"> & LaunchFacts => ({
    ...it,
    launchedAt: stacks.resolve(it.launchedAt),
  });
  const block = (it: BlockFacts<number> | undefined): BlockFacts | undefined =>
    it &&
    {
      ...it,
      allocatedAt: stacks.resolve(it.allocatedAt),
      freedAt: it.freedAt === undefined ? undefined : stacks.resolve(it.freedAt),
    };
  const findings = ledger.findings.map((it): Finding => ({
    ...launch(it),
    block: block(it.block),
    neighbour: block(it.neighbour),
  }));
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
  const problems = problemsOf(supervised, circumstances);
  return {
    ...circumstances.identity,
    findings,
    launches: { ...ledger.launches, total, unguarded },
    readbacks: seen?.readbacks ?? { equal: 0, nondeterministic: 0, diverged: 0, unobserved: 0 },
    unsupported,
    nondeterministic: (seen?.nondeterministic ?? []).map(launch),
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
  if (checks.guard !== "none" && guarded + partlyGuarded < ledger.selected / 2) {
    problems.push(
      `the guard reached only ${grouped(guarded + partlyGuarded)} of ${
        counted(ledger.selected, "launch")
      }`,
    );
  }
  if (checks.guard === "none") {
    for (const [reason, count] of Object.entries(unguarded)) {
      problems.push(`${counted(count, "launch")} went unchecked: ${reason}`);
    }
  }
  return problems;
}

function notesOf(
  { seen }: Supervised,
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
  if (!seen) return notes;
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
