import { dirname, join } from "node:path";
import { buildKernels, buildProgram } from "../kit/build.ts";

/** Runs tests/programs/ranks/collectives.cpp over the stand-in for NCCL. Its mode comes next. */
export async function collectivesCommand(): Promise<string[]> {
  const flags = ["-Wl,-soname,libnccl.so"];
  const library = dirname(await buildKernels("tests/programs/ranks/libnccl.cpp", { flags }));
  const linking = [`-Wl,--no-as-needed,-rpath,${library},${join(library, "libnccl.so")}`];
  return await Promise.all([
    buildProgram("tests/programs/ranks/collectives.cpp", { flags: linking }),
    buildKernels("tests/programs/ranks/collectives.cu"),
  ]);
}
