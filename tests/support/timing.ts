/** For the tests of GPU times: recordings of tests/programs/timing/timed.cpp, and their timelines. */
import assert from "node:assert/strict";
import { join } from "node:path";
import type { Fields } from "../../src/timeline/trace_event.ts";
import { vendor } from "../kit/build.ts";
import { rocprofilerSdk } from "../kit/hip/build.ts";
import { gtrace, programCommand, scratch } from "./gtrace.ts";

const commands: Record<string, Promise<string[]>> = {};

export async function timedCommand(scenario: string): Promise<string[]> {
  commands[vendor()] ??= programCommand("timing/timed", [], "timing/kernels");
  return [...await commands[vendor()], scenario];
}

/** Into a trace that goes with its `using`. `launcher` comes before the program's command. */
export async function recordTimed(scenario: string, flags = ["--timing"], launcher: string[] = []) {
  const folder = scratch();
  const trace = join(folder.path, "trace");
  const words = ["record", ...flags, "-o", trace, "--", ...launcher];
  const { status, stderr } = await gtrace([...words, ...await timedCommand(scenario)]);
  assert.equal(status, 0, stderr);
  return { trace, folder: folder.path, stderr, [Symbol.dispose]: folder[Symbol.dispose] };
}

/** The same over the stand-in for rocprofiler-sdk, in one of its modes. */
export async function recordWithSdk(scenario: string, flags: string[] = [], mode = "") {
  const sdk = `ROCPROFILER_REGISTER_LIBRARY=${await rocprofilerSdk()}`;
  return await recordTimed(scenario, ["--timing", ...flags], [
    "env",
    sdk,
    `GTRACE_TEST_SDK=${mode}`,
  ]);
}

/** Converts to JSON beside the input. Checks that no work starts before its call. */
export async function timelineOf(input: string, expectedStatus = 0, flags: string[] = []) {
  const path = `${input}.json`;
  const { status, stderr } = await gtrace(["timeline", input, "-o", path, ...flags]);
  assert.equal(status, expectedStatus, stderr);
  const { traceEvents, gtraceTimes } = JSON.parse(Deno.readTextFileSync(path));
  const events: Fields[] = traceEvents.toSorted((a: Fields, b: Fields) => a.ts - b.ts);
  const of = (...categories: string[]) => events.filter(({ cat }) => categories.includes(cat));
  const calledAt = new Map(of("cuda_runtime").map(({ args, ts }) => [args.correlation, ts]));
  const [work, kernels] = [of("kernel", "gpu_memcpy", "gpu_memset"), of("kernel")];
  for (const { name, ts, args } of work) assert(ts >= calledAt.get(args.correlation), name);
  const nameAt = ({ tid, ts }: Fields) => work.find((it) => it.tid === tid && it.ts === ts)?.name;
  const arrows = [...Map.groupBy(of("gtrace_wait"), ({ id }) => id).values()].map((ends) =>
    ["s", "f"].map((phase) => nameAt(ends.find(({ ph }) => ph === phase)!))
  );
  return { path, stderr, times: gtraceTimes, of, work, kernels, arrows };
}

export const namesOf = (events: Fields[]): string[] => events.map(({ name }) => name);
