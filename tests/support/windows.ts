/** For the tests of windows: their program, and what each window of a trace holds. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { EventReader, openTrace } from "../../src/trace/mod.ts";
import { vendor } from "../kit/build.ts";
import { COMMAND, gtrace, programCommand, scratch } from "./gtrace.ts";
import { start } from "./recording.ts";

const commands = new Map<string, Promise<string[]>>();

/** The command for a mode of tests/programs/driver/<program>.cpp. */
export async function modeCommand(mode: string, program = "windows") {
  const kernels = program === "windows" ? "driver/window_kernels" : "driver/kernels";
  const key = `${vendor()} ${program}`;
  if (!commands.has(key)) {
    commands.set(key, programCommand(`driver/${program}`, [], kernels));
  }
  return [...await commands.get(key)!, mode];
}

export async function startWindowed(flags: string[], mode: string, program = "windows") {
  const command = await modeCommand(mode, program);
  const folder = scratch();
  const trace = join(folder.path, "trace");
  /** Those of each window. */
  const events = () =>
    openTrace(trace).processes.flatMap(({ chunks }) => chunks).map((chunk) => {
      using reader = new EventReader(chunk);
      return [...reader];
    });
  return {
    ...start([...COMMAND, "record", "-o", trace, ...flags, "--", ...command]),
    trace,
    [Symbol.dispose]: folder[Symbol.dispose],

    events,

    /** How many launches came before each window, and how many it holds. */
    windows: () =>
      events().map((events) => {
        const launches = events.filter(({ op }) => op === "launch" || op === "launchGraph");
        return [events.find((it) => it.op === "openWindow")?.launches ?? 0, launches.length];
      }),

    async replay(flags: string[] = [], status = 0) {
      const path = join(folder.path, "report.json");
      const result = await gtrace(["replay", trace, "--report", path, ...flags]);
      assert.equal(result.status, status, result.stdout + result.stderr);
      return { ...JSON.parse(Deno.readTextFileSync(path)), text: result.stdout + result.stderr };
    },
  };
}

/** The same, for a program that ends by itself, and well. */
export async function recordWindowed(...what: Parameters<typeof startWindowed>) {
  const recording = await startWindowed(...what);
  const { status, stderr } = await recording.finish();
  assert.equal(status, 0, stderr);
  return { ...recording, stderr };
}
