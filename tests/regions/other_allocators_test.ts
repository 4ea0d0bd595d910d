/** PyTorch's pluggable allocators, and JAX's, against stand-ins for their libraries. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { jaxAllocatorSettings } from "../../src/record/mod.ts";
import { buildKernels, buildProgram } from "../kit/build.ts";
import { gtrace, programCommand, record, scratch } from "../support/gtrace.ts";
import { eventsIn, library } from "../support/recording.ts";

const CHECKS = ["--guard-blocks", "--regions-strict", "--races", "--poison"];
let built: Promise<string[]> | undefined;

async function build(): Promise<string[]> {
  const torch = await library("torch_cuda", "-Wl,-soname,libc10_cuda.so");
  const flags = ["-fPIC", `-Wl,--no-as-needed,${torch}`];
  return [
    torch,
    await buildProgram("tests/programs/recording/plugs_allocator.cpp", { flags }),
    await buildKernels("tests/programs/driver/kernels.cu"),
  ];
}

async function recordPlugged(mode: string, flags: string[] = []) {
  const [torch, ...command] = await (built ??= build());
  // After gtrace's library, as a dependency would be.
  const script = `LD_PRELOAD="$LD_PRELOAD:${torch}" exec "$@"`;
  return await record(["sh", "-c", script, "sh", ...command, mode], { flags });
}

for (
  const [mode, kind, bytes] of [
    ["overrun", "out-of-bounds", 240],
    ["after-free", "use-after-free", 256],
    ["pool-starts-driver", "use-after-free", 256],
    ["after-older-free", "use-after-free", 256],
  ] as const
) {
  Deno.test(`a pluggable allocator's blocks are checked: ${mode}`, async () => {
    using recording = await recordPlugged(mode);
    const { status, stdout, report: { findings } } = await recording.replay(CHECKS);
    assert.equal(status, 1, stdout);
    assert.deepEqual([findings.length, findings[0].kind, findings[0].block.bytes], [
      1,
      kind,
      bytes,
    ]);
  });
}

for (const [flags, unchecked] of [[[], 4], [["--profiler-api"], 2]] as [string[], number][]) {
  Deno.test(`other libraries' blocks in a shared pool are counted, not blamed [${flags}]`, async () => {
    using recording = await recordPlugged("shared-pool", flags);
    const { status, stdout, report } = await recording.replay(CHECKS);
    assert.equal(status, 0, stdout);
    assert.equal(report.readbacks.equal, 1);
    assert.equal(report.launches.total - report.launches.guarded, unchecked);
    assert.match(stdout.replaceAll(/\s+/g, " "), /other libraries may use. Give the allocator no/);
  });
}

Deno.test("what a MemPool's allocator hands out is not taken for blocks", async () => {
  using recording = await recordPlugged("segments");
  assert.equal(eventsIn(recording.trace, "launch").length, 1);
  assert.deepEqual(eventsIn(recording.trace, "allocateBlock"), []);
});

Deno.test("check chooses JAX's allocator, and says so only where that took effect", async () => {
  using folder = scratch();
  const plugin = join(folder.path, "xla_cuda_plugin.so");
  Deno.copyFileSync(await library("torch_cuda", "-Wl,-soname,libc10_cuda.so"), plugin);
  const command = await programCommand("driver/memory", ["mappings"], "driver/kernels");
  const check = async (prefix: string): Promise<string> => {
    const script = `echo "with $XLA_PYTHON_CLIENT_ALLOCATOR"; ${prefix} exec "$@"`;
    const off = ["--no-guard", "--no-regions-strict", "--no-races", "--no-poison"];
    const args = ["check", ...off, "--", "sh", "-c", script, "sh", ...command];
    const { status, stdout } = await gtrace(args, { cwd: folder.path });
    assert.equal(status, 0, stdout);
    assert.match(stdout, /with (cuda_async|platform)\n/);
    return stdout;
  };
  const withJax = `LD_PRELOAD="$LD_PRELOAD:${plugin}"`;
  assert.match(await check(withJax), /gtrace set XLA_PYTHON_CLIENT_ALLOCATOR=/);
  assert.doesNotMatch(await check(""), /gtrace set/);
  assert.doesNotMatch(await check(`${withJax} XLA_PYTHON_CLIENT_ALLOCATOR=bfc`), /gtrace set/);
});

Deno.test("the user's choices for JAX stand, and ROCm gets an allocator that it has", () => {
  assert.deepEqual(jaxAllocatorSettings(new Set(["XLA_PYTHON_CLIENT_ALLOCATOR"]), false), {});
  assert.deepEqual(jaxAllocatorSettings(new Set(["XLA_PYTHON_CLIENT_PREALLOCATE"]), true), {
    XLA_PYTHON_CLIENT_ALLOCATOR: "platform",
    GTRACE_JAX_ALLOCATOR: "platform",
  });
});
