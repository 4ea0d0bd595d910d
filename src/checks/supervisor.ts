/** Takes one chunk through the passes that the user asked for. */
import type { KernelTiming, LaunchFacts, Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import type { Chunk } from "../trace/mod.ts";
import { checkToEnd } from "./faults.ts";
import { addFinding, type Ledger } from "./ledger.ts";
import { isSelected, needsTrials } from "./options.ts";
import { findUninitializedReads } from "./poison.ts";
import type { Observations } from "./protocol.ts";
import { findRaces } from "./races.ts";
import { misplacedTransfers } from "./transfer_bounds.ts";
import { whyItEnded, type Workers } from "./workers.ts";

export interface Supervised {
  ledger: Ledger;
  seen: Observations | undefined;
  nondeterministic: LaunchFacts<number>[];
  timings: KernelTiming[];
  reachedEnd: boolean;
  hasHung: boolean;
  startupSeconds: number;
}

export async function supervise(
  workers: Workers,
  chunk: Chunk,
  survey: Survey,
  regions: RegionLog,
): Promise<Supervised> {
  const { task } = workers;
  const { ending, seen } = await checkToEnd(workers, survey);
  const reachedEnd = ending.kind === "done";
  const explained = reachedEnd
    ? await explain(workers, seen!)
    : { seen, nondeterministic: [], excused: new Set<number>() };
  if (needsTrials(task.checks) && survey.count("allocateBlock") + survey.count("launchGraph") > 0) {
    for (const finding of misplacedTransfers(chunk, task.checks, regions)) {
      if (isSelected(task.checks, finding)) addFinding(task.ledger, finding);
    }
  }
  if (task.checks.races) await findRaces(workers, chunk, survey, regions);
  if (task.checks.poison && reachedEnd) {
    await findUninitializedReads(workers, chunk, explained.excused);
  }

  let timings: KernelTiming[] = [];
  if (reachedEnd && (task.checks.timing || task.checks.replacements.length > 0)) {
    const timed = await workers.run("time", {});
    if (timed.ending.kind !== "done") {
      task.ledger.problems.push(`timing did not finish: ${whyItEnded(timed.ending)}`);
    }
    timings = timed.answer ?? [];
  }
  const { startupSeconds } = workers;
  return {
    ledger: task.ledger,
    ...explained,
    timings,
    reachedEnd,
    hasHung: ending.kind === "hang",
    startupSeconds,
  };
}

interface Explained {
  seen: Observations;
  nondeterministic: LaunchFacts<number>[];
  /** The readbacks that nondeterminism explains. */
  excused: Set<number>;
}

/** Looks for nondeterminism behind the readbacks that differ: quickly, and then harder. */
async function explain(workers: Workers, seen: Observations): Promise<Explained> {
  const differing = new Set<number>();
  let nondeterministic: LaunchFacts<number>[] = [];
  for (const isThorough of [false, true]) {
    if (seen.divergences.length === 0) break;
    for (const { event } of seen.divergences) differing.add(event);
    const thoroughUntil = isThorough
      ? seen.divergences.reduce((first, it) => Math.min(first, it.event), Infinity)
      : 0;
    const result = await workers.run("explain", { thoroughUntil, differing: [...differing] });
    if (result.ending.kind !== "done") {
      workers.task.ledger.problems.push(
        `the search for nondeterminism did not finish: ${whyItEnded(result.ending)}`,
      );
      break;
    }
    [seen, nondeterministic] = [result.seen!, result.answer!];
  }
  return {
    seen,
    nondeterministic,
    excused: differing.difference(new Set(seen.divergences.map((it) => it.event))),
  };
}
