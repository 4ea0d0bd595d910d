import type { Command } from "commander";
import { STATUS } from "../support/errors.ts";
import { grouped } from "../support/format.ts";
import { inform, print, warn } from "../support/terminal.ts";
import { examples } from "./shared.ts";

const NOTES_SHOWN = 5;

export function addTimeline(program: Command): void {
  program.command("timeline")
    .description("mend the streams and waits of Kineto traces, and summarize or convert them")
    .argument("<input...>", "Kineto JSON files, plain or gzipped, or folders of them")
    .option("-o, --output <file>", "write .json, .json.gz, .pftrace or .html, not a summary")
    .addHelpText(
      "after",
      examples("gtrace timeline profile.json", "gtrace timeline rank*.json.gz -o all.pftrace"),
    )
    .action(async (inputs: string[], { output }: { output?: string }) => {
      const { countsLine, loadTimelines, summaryText, timelineWriter } = await import(
        "../timeline/mod.ts"
      );
      const write = output === undefined ? undefined : timelineWriter(output, inputs);
      const timelines = await loadTimelines(inputs);
      for (const { recording: { path, mended, damage } } of timelines) {
        warnOf(path, mended);
        warnOf(path, damage);
      }
      let isWhole = timelines.every(({ recording }) => recording.damage.length === 0);
      if (write) {
        await write(timelines, (loss) => {
          warn(loss);
          isWhole = false;
        });
        for (const each of timelines) inform(`${each.recording.label}: ${countsLine(each)}`);
        inform(`wrote ${output}`);
      } else print(timelines.map(summaryText).join("\n\n"));
      Deno.exitCode = isWhole ? STATUS.clean : STATUS.incomplete;
    });
}

function warnOf(path: string, notes: string[]): void {
  for (const note of notes.slice(0, NOTES_SHOWN)) warn(`${path}: ${note}`);
  if (notes.length > NOTES_SHOWN) {
    warn(`${path}: and ${grouped(notes.length - NOTES_SHOWN)} more places`);
  }
}
