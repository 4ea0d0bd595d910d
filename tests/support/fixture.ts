import { cpSync } from "node:fs";
import { join } from "node:path";
import { gtrace, ROOT, scratch } from "./gtrace.ts";

export const FIXTURE = join(ROOT, "tests/fixtures/format-1");

/** The fixture's recordings, in order. tests/fixtures/make.ts says what each holds. */
const RECORDINGS = ["demo", "upload", "windows", "streams", "graphs", "collectives"] as const;

/** A trace of some of the fixture's recordings, which goes with its `using`. */
export function copyOfFixture(...names: typeof RECORDINGS[number][]) {
  const folder = scratch();
  const trace = join(folder.path, "trace");
  for (const name of names) {
    const recording = `node-${RECORDINGS.indexOf(name) + 1}-00000000`;
    cpSync(join(FIXTURE, recording), join(trace, recording), { recursive: true });
  }
  return { ...folder, trace };
}

/** Returns the status, the text and the JSON report. */
export async function replay(trace: string, ...flags: string[]) {
  using folder = scratch();
  const path = join(folder.path, "report.json");
  const result = await gtrace(["replay", trace, "--report", path, ...flags]);
  return { ...result, report: JSON.parse(Deno.readTextFileSync(path)) };
}
