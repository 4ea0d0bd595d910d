import type { Command } from "commander";
import { type RankList, record } from "../record/mod.ts";
import { STATUS, UserError } from "../support/errors.ts";
import { counted, size } from "../support/format.ts";
import { callerArguments } from "../support/installation.ts";
import { inform } from "../support/terminal.ts";
import { folderBytes } from "../trace/mod.ts";
import { examples, ranksOption } from "./shared.ts";

export function addRecord(program: Command): void {
  program.command("record")
    .description("run a program and its descendants, and write a trace")
    .usage("[options] -- <command...>")
    .argument("[command...]", "the program and its arguments")
    .option(
      "-o, --output <dir>",
      "the trace's folder (default: a new gtrace-<date>-<time>, linked as gtrace-latest)",
    )
    .addOption(ranksOption())
    .passThroughOptions()
    .addHelpText(
      "after",
      examples(
        "gtrace record -- python train.py",
        "gtrace record -o run1 -- ./solver --steps 10",
        "gtrace record --ranks 0,2-3 -- torchrun --nproc-per-node 8 train.py",
        "srun gtrace record -o shared -- python train.py",
      ),
    )
    .action((command: string[], flags: { output?: string; ranks?: RankList }) => {
      if (command.length === 0) {
        throw new UserError("name the command to record: gtrace record -- CMD");
      }
      const result = record({
        command: callerArguments().slice(-command.length),
        output: flags.output,
        ranks: flags.ranks,
      });
      const { processes, launches } = result.totals;
      if (processes > 0) {
        const what = `${counted(launches, "launch")} of ${counted(processes, "process")}`;
        inform(`recorded ${what} in ${result.trace}${sizeNote(result.recording)}`);
      }
      Deno.exitCode = result.status === 0 && !result.isWhole ? STATUS.incomplete : result.status;
    });
}

function sizeNote(folder: string): string {
  try {
    return ` (${size(folderBytes(folder))})`;
  } catch {
    // The program may have removed it, and its status matters more than this.
    return "";
  }
}
