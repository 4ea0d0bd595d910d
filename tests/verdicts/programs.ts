/** Runs `gtrace check` on the cases of tests/programs/verdicts. */
import { join } from "node:path";
import { buildKernels, buildProgram } from "../kit/build.ts";
import { gtrace, scratch } from "../support/gtrace.ts";
import { library } from "../support/recording.ts";

let built;
export const command = () =>
  built ??= library("c10").then((c10) =>
    Promise.all([
      buildProgram("tests/programs/verdicts/cases.cpp", { flags: ["-Wl,--no-as-needed", c10] }),
      buildKernels("tests/programs/verdicts/kernels.cu"),
    ])
  );

export async function check(name, flags = []) {
  using folder = scratch();
  const program = [...await command(), ...name.split(" ")];
  const result = await gtrace(["check", "--report", "report.json", ...flags, "--", ...program], {
    cwd: folder.path,
  });
  const report = JSON.parse(Deno.readTextFileSync(join(folder.path, "report.json")));
  return { ...result, report };
}
