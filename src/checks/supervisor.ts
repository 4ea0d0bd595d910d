/** Takes one chunk through the passes that the user asked for. */
import type { KernelTiming, LaunchFacts, Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import type { Chunk } from "../trace/mod.ts";
import { Explanation } from "./explanation.ts";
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
  const explanation = new Explanation(workers, survey);
  const { ending, seen } = await checkToEnd(workers, survey);
  const reachedEnd = ending.kind === "done";
  if (!reachedEnd) await explanation.dismiss();
  const explained = reachedEnd
    ? await explanation.explain(seen!)
    : { seen, nondeterministic: [], excused: new Set<number>() };
  if (
    needsTrials(task.checks) &&
    survey.count("allocateBlock") + survey.count("launchGraph") + survey.count("collective") > 0
  ) {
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
