/** Restarts the checking pass to pin each fault to its launch, and to go past it if asked. */
import type { Survey } from "../model/mod.ts";
import { launchNames } from "./kernel_names.ts";
import { addFinding, type Ledger } from "./ledger.ts";
import type { Ending } from "./protocol.ts";
import type { PassResult, Workers } from "./workers.ts";

type Recheck = Ending & { kind: "recheck" };

/** Returns the last worker's result. */
export async function checkToEnd(workers: Workers, survey: Survey): Promise<PassResult<"check">> {
  const { task } = workers;
  // A fault that is being looked for launch by launch, and how many causes were known before.
  let sought: { recheck: Recheck; causes: number } | undefined;
  let barredUntil = 0;
  for (;;) {
    const result = await workers.run("check", {});
    const { ending, ledger } = result;
    // Shadow runs that have changed a module's variables, unforeseen, may have misled a later run.
    const causes = Object.keys(task.faults).length +
      Object.values(ledger.lessons).filter((lessons) => lessons.writesVariables).length;
    const isFound = ending.kind === "launch-fault" || ending.kind === "hang" ||
      causes > (sought?.causes ?? 0);
    if (sought && !isFound) ledger.problems.push(unpinned(sought.recheck));
    sought = undefined;

    // A nondeterministic kernel may have left copies that do not fit the blocks beside them. Only
    // if the fault comes again with fresh copies is it worth pinning.
    if (ending.kind === "recheck" && ending.fault && ledger.residents !== "unused") {
      const hasRecurred = ledger.residents === "barred" && ledger.position <= barredUntil;
      if (hasRecurred) ledger.residents = "unused";
      else if (ledger.residents === "used") {
        [ledger.residents, barredUntil] = ["barred", ending.until];
        continue;
      }
    }
    // A shadow run may have taken a lock in the module's variables.
    const isQueuedHang = ending.kind === "hang" && task.checks.guard !== "none" &&
      (result.seen?.launches ?? 0) > Math.max(task.watchUntil, ledger.position);
    if (isQueuedHang) {
      task.watchUntil = result.seen!.launches;
      continue;
    }
    if (ending.kind === "recheck" && ending.until > Math.max(task.watchUntil, ledger.position)) {
      task.watchUntil = ending.until;
      sought = ending.fault && { recheck: ending, causes };
      continue;
    }
    if (ending.kind === "launch-fault") {
      judge(ending, result.output, survey, ledger);
      task.skipped.push(ending.position);
      if (task.options.continueOnError) continue;
    } else if (ending.kind === "recheck") ledger.problems.push(unpinned(ending));
    else if (ending.kind === "stopped") ledger.problems.push(ending.message);
    else if (ending.kind === "hang") {
      ledger.problems.push(
        `the watchdog fired after ${ending.milliseconds} ms; the last launches were ${
          launchNames(ending.inFlight)
        }`,
      );
    }
    return result;
  }
}

function unpinned({ fault, inFlight }: Recheck): string {
  return `a fault (${fault?.error}) could not be pinned to one launch; the last launches were ${
    launchNames(inFlight)
  }`;
}

/** A fault is the program's only if the recording could have had it too. */
function judge(
  { launch, fault, lacksMemory }: Ending & { kind: "launch-fault" },
  output: string[],
  survey: Survey,
  ledger: Ledger,
): void {
  const what = `kernel ${launchNames([launch])} faults on replay with ${fault.error}`;
  if (lacksMemory) {
    ledger.problems.push(
      `${what}: it uses memory that is missing from the trace; declare that in a region sidecar`,
    );
  } else if (!survey.deviceError && survey.lastWait > launch.event) {
    ledger.problems.push(
      `${what}, and did not when it was recorded: it may use memory that is missing from the trace`,
    );
  } else {
    const message = output.find((line) => /assert/i.test(line));
    addFinding(ledger, { kind: "device-fault", count: 1, ...launch, error: fault.error, message });
  }
}
