/** Gets one kernel run's memory from a replay. */
import { UserError } from "../../support/errors.ts";
import { warn } from "../../support/terminal.ts";
import { checkToEnd } from "../faults.ts";
import type { SavedRun } from "../protocol.ts";
import type { RecordedRun } from "../recorded_runs.ts";
import { type ReplayRequest, workersFor } from "../replay_trace.ts";
import { whyItEnded } from "../workers.ts";

/** Replays up to the run, and saves its memory into `folder`, with `margin` bytes on each side. */
export async function saveRun(
  request: ReplayRequest,
  run: RecordedRun,
  folder: string,
  margin: number,
): Promise<SavedRun> {
  const { event, node } = run;
  const checks = { ...request.checks, guard: "none" as const, strict: false, event };
  const { workers, survey } = workersFor({ ...request, checks }, run.process, run.chunk);
  const take = () => workers.run("snapshot", { event, node, folder, margin });
  let result = await take();
  if (!result.answer && request.options.continueOnError) {
    // This finds the earlier launches that fault, which later workers leave out.
    const { ledger } = await checkToEnd(workers, survey);
    const faultsItself = ledger.findings.some((it) => it.event === event && it.node === node);
    if (faultsItself) workers.task.skipped.pop();
    result = await take();
  }
  const { answer, ending, seen } = result;
  if (!answer || !answer.hasResult && ending.kind !== "launch-fault") {
    const hint = !answer && ending.kind === "recheck" ? "; --continue-on-error goes past it" : "";
    const reason = ending.kind === "done" ? "it never ran" : whyItEnded(ending);
    throw new UserError(`the replay did not get through event ${event}: ${reason}${hint}`);
  }
  for (const failure of seen?.failures.slice(0, 1) ?? []) warn(failure);
  const flaws = [
    seen?.divergences,
    seen?.failures,
    workers.task.skipped,
    Object.keys(survey.unsupported),
  ];
  if (flaws.some((it) => it?.length) || seen?.unfinished?.isGuessed) {
    warn("the replay up to this launch is not exact, so its inputs may not be either");
  }
  return answer;
}
