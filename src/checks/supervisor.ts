/** Takes one chunk through the passes that the user asked for. */
import type { Finding, KernelTiming, LaunchFacts, Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import type { Chunk } from "../trace/mod.ts";
import { Explanation } from "./explanation.ts";
import { checkToEnd } from "./faults.ts";
import { addFinding, emptyLedger, type Ledger } from "./ledger.ts";
import { type CheckOptions, isSelected, needsTrials } from "./options.ts";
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
  const explanation = new Explanation(workers, survey);
  const [{ ending, seen }, misplaced] = await Promise.all([
    checkToEnd(workers, survey),
    checkTransfers(chunk, survey, task.checks, regions),
  ]);
  const reachedEnd = ending.kind === "done";
  if (!reachedEnd) await explanation.dismiss();
  const explained = reachedEnd
    ? await explanation.explain(seen!)
    : { seen, nondeterministic: [], excused: new Set<number>() };
  for (const finding of misplaced) addFinding(task.ledger, finding);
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

async function checkTransfers(
  chunk: Chunk,
  survey: Survey,
  checks: CheckOptions,
  regions: RegionLog,
): Promise<Finding<number>[]> {
  const count = survey.count("allocateBlock") + survey.count("launchGraph") +
    survey.count("collective");
  if (!needsTrials(checks) || count === 0) return [];
  // The task's own ledger is with a worker.
  const ledger = emptyLedger();
  for await (const finding of misplacedTransfers(chunk, checks, regions)) {
    if (isSelected(checks, finding)) addFinding(ledger, finding);
  }
  return ledger.findings;
}
