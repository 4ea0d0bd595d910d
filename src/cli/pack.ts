import type { Command } from "commander";
import { STATUS } from "../support/errors.ts";
import { printable, size } from "../support/format.ts";
import { print, warn } from "../support/terminal.ts";
import { openTrace, packTrace } from "../trace/mod.ts";
import { examples, traceArgument } from "./shared.ts";

export function addPack(program: Command): void {
  program.command("pack")
    .description("write a trace as one file, which every command reads in place of a folder")
    .addArgument(traceArgument())
    .requiredOption("-o, --output <file>", "the new file, a plain tar archive")
    .addHelpText("after", examples("gtrace pack bug -o bug.tar", "gtrace replay bug.tar"))
    .action((path: string, { output }: { output: string }) => {
      const trace = openTrace(path);
      const bytes = packTrace(trace, output);
      trace.problems.forEach(warn);
      print(printable(`Packed ${path} into ${output}: ${size(bytes)}.`));
      Deno.exitCode = trace.problems.length > 0 ? STATUS.incomplete : STATUS.clean;
    });
}
