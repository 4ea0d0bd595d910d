import { type Command, InvalidArgumentError } from "commander";
import { type EventFilter, eventLine, listEvents } from "../report/mod.ts";
import { STATUS } from "../support/errors.ts";
import { print, warn } from "../support/terminal.ts";
import { openTrace, OPERATION_IDS } from "../trace/mod.ts";
import { chooseProcesses, type ProcessFlags } from "./process_choice.ts";
import { examples, readsTrace, repeated, wholeNumber } from "./shared.ts";

const LINES_PER_WRITE = 512;

function operation(name: string, earlier?: string[]): string[] {
  if (Object.hasOwn(OPERATION_IDS, name)) return repeated(name, earlier);
  throw new InvalidArgumentError(`It must be one of ${Object.keys(OPERATION_IDS).join(", ")}.`);
}

export function addEvents(program: Command): void {
  readsTrace(program.command("events").description("print a trace's events"))
    .option("--json", "print one JSON object a line")
    .option("--call <text>", "only calls whose names hold this")
    .option("--op <name>", "only this operation; may be repeated", operation)
    .option("--kernel <text>", "only launches of kernels whose names hold this")
    .option("--from <n>", "start at this event", wholeNumber)
    .option("--to <n>", "stop after this event", wholeNumber)
    .option("--failed", "only calls that failed")
    .option("--stacks", "add each event's call stack")
    .addHelpText(
      "after",
      examples(
        "gtrace events --op launch --from 100 --to 120",
        "gtrace events run1 --json --call cuMemcpy",
      ),
    )
    .action((path: string, flags: ProcessFlags & EventFilter & { json?: boolean }) => {
      const trace = openTrace(path);
      const processes = chooseProcesses(trace, flags);
      const problems = [...trace.problems];
      const lines: string[] = [];
      for (const listed of listEvents(processes, flags, problems)) {
        lines.push(flags.json ? JSON.stringify(listed) : eventLine(listed));
        if (lines.length === LINES_PER_WRITE && !print(lines.splice(0).join("\n"))) return;
      }
      if (lines.length > 0) print(lines.join("\n"));
      for (const flaw of [...problems, ...trace.losses]) warn(flaw);
      Deno.exitCode = problems.length > 0 ? STATUS.incomplete : STATUS.clean;
    });
}
