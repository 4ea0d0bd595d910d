/** Builds operations.cpp, and prints as JSON how to run it on the test driver. */
import { join } from "node:path";
import { buildKernels, buildProgram, testDriverEnvironment } from "../../tests/kit/build.ts";

const FLAGS = ["-O2", `-I${join(import.meta.dirname!, "../../tests/programs/recording")}`];

// As in PyTorch, the allocator's reports go through the symbol that gtrace exports too.
const allocator = await buildProgram("bench/host/allocator.cpp", {
  flags: [...FLAGS, "-shared", "-fPIC", "-Wl,-soname,libc10_cuda.so"],
});
const command = [
  await buildProgram("bench/host/operations.cpp", { flags: FLAGS }),
  await buildKernels("tests/programs/recording/kernels.cu"),
  allocator,
];
console.log(JSON.stringify({ command, env: testDriverEnvironment() }));
