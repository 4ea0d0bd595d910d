/** Guards the cases of tests/programs/large, on a device that their block more than half fills. */
import { buildKernels, buildProgram } from "../kit/build.ts";
import { GUARD } from "../support/checked.ts";
import { record } from "../support/gtrace.ts";
import { library } from "../support/recording.ts";

const env = { GTRACE_TEST_MEMORY_MB: "192" };

export async function guard(name, flags = [], more = {}) {
  const command = await Promise.all([
    buildProgram("tests/programs/large/cases.cpp", {
      flags: ["-Wl,--no-as-needed", await library("c10")],
    }),
    buildKernels("tests/programs/large/kernels.cu"),
  ]);
  using run = await record([...command, name], { env });
  return await run.replay([...GUARD, ...flags], {
    env: { ...env, ...more },
  });
}
