import type { Command } from "commander";
import { replayTrace } from "../checks/mod.ts";
import type { ReplayResult } from "../model/mod.ts";
import { exitStatus, failureJson, reportJson, reportText } from "../report/mod.ts";
import { reasonOf, UserError } from "../support/errors.ts";
import { inform, print } from "../support/terminal.ts";
import { addReplayFlags, repeatCommand, type ReplayFlags, requestFor } from "./replay_flags.ts";
import { examples, readsTrace } from "./shared.ts";

export function addReplay(program: Command): void {
  const command = program.command("replay").description(
    "replay a trace, verify its readbacks, and look for bugs",
  );
  addReplayFlags(readsTrace(command))
    .addHelpText(
      "after",
      examples(
        "gtrace replay",
        "gtrace replay --guard-blocks --regions-strict",
        "gtrace replay run1 --guard-blocks --event 118 --report report.json",
      ),
    )
    .action(async (path: string, flags: ReplayFlags) => {
      Deno.exitCode = exitStatus(await replayAndReport(path, flags));
    });
}

/** Does nothing without `--report`. */
export function saveReport({ report: path }: ReplayFlags, report: unknown): void {
  try {
    if (path) Deno.writeTextFileSync(path, `${JSON.stringify(report, null, 2)}\n`);
  } catch (error) {
    throw new UserError(`cannot write the report to ${path}: ${reasonOf(error)}`);
  }
}

/** `driver` stands in for the system's. `problems` are the caller's own reasons against a clean verdict. */
export async function replayAndReport(
  path: string,
  flags: ReplayFlags,
  driver?: string,
  problems: string[] = [],
): Promise<ReplayResult> {
  // Written first, so that a bad path shows at once and no earlier report outlives a kill.
  saveReport(flags, failureJson("the replay did not finish"));
  if (flags.multiThread) {
    inform("--multi-thread changes nothing: one thread replays all, and streams still run at once");
  }
  try {
    const request = requestFor(path, flags, driver);
    const result = await replayTrace(request);
    result.problems.push(...problems);
    const [needsPid, isGuarded] = [
      request.trace.processes.length > 1,
      request.checks.guard !== "none",
    ];
    saveReport(flags, reportJson(result));
    print(reportText(result, { command: repeatCommand(path, flags), needsPid, isGuarded }));
    return result;
  } catch (error) {
    saveReport(flags, failureJson(reasonOf(error)));
    throw error;
  }
}
