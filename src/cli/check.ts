import type { Command } from "commander";
import { readSuppressions } from "../checks/mod.ts";
import { record } from "../record/mod.ts";
import { exitStatus, failureJson } from "../report/mod.ts";
import { reasonOf, UserError } from "../support/errors.ts";
import { callerArguments } from "../support/installation.ts";
import { inform } from "../support/terminal.ts";
import { openTrace } from "../trace/mod.ts";
import { replayAndReport, saveReport } from "./replay.ts";
import { addReplayFlags, type ReplayFlags } from "./replay_flags.ts";
import { examples } from "./shared.ts";

const ALL_CHECKS = { guardBlocks: true, regionsStrict: true, races: true, poison: true };

export function addCheck(program: Command): void {
  const command = program.command("check")
    .description("record a program, then replay it with every check")
    .usage("[options] -- <command...>")
    .argument("[command...]", "the program and its arguments")
    .option("-o, --output <dir>", "the trace's folder (default: as for record)")
    .passThroughOptions();
  addReplayFlags(command)
    .addHelpText(
      "after",
      examples(
        "gtrace check -- python train.py",
        "gtrace check --report report.json -- pytest test_kernels.py",
      ),
    )
    .action(async (words: string[], flags: ReplayFlags & { output?: string }) => {
      const { trace, recording, status } = recordFor(words, flags);
      inform(`checking ${trace}`);
      // The trace may hold earlier recordings, which this run is not about.
      const path = openTrace(trace).recordings.length === 1 ? trace : recording;
      const problems = status === 0
        ? []
        : [`the program failed with status ${status}, so only what it did until then was checked`];
      Deno.exitCode = exitStatus(
        await replayAndReport(path, { ...flags, ...ALL_CHECKS }, undefined, problems),
      );
    });
}

/** Mistakes in the flags show before the program runs, not hours after. */
function recordFor(
  words: string[],
  flags: ReplayFlags & { output?: string },
): ReturnType<typeof record> {
  saveReport(flags, failureJson("the recording did not finish"));
  try {
    if (words.length === 0) throw new UserError("name the command to check: gtrace check -- CMD");
    if (flags.suppressions !== undefined) readSuppressions(flags.suppressions);
    return record({ command: callerArguments().slice(-words.length), output: flags.output });
  } catch (error) {
    saveReport(flags, failureJson(reasonOf(error)));
    throw error;
  }
}
