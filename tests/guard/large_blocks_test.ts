/** A block that takes more than half of the device has no room for a copy, and is guarded in place. */
import assert from "node:assert/strict";
import { alsoOnHip, buildKernels, buildProgram } from "../kit/build.ts";
import { record } from "../support/gtrace.ts";
import { library } from "../support/recording.ts";
import { WITH_SANITIZER } from "../support/sanitizer.ts";

const SIZE = (100 << 20) + 77;
const env = { GTRACE_TEST_MEMORY_MB: "192" };
const testFor = alsoOnHip("table_in_bounds", "write_past_end");

async function guard(name, flags = [], more = {}) {
  const command = await Promise.all([
    buildProgram("tests/programs/large/cases.cpp", {
      flags: ["-Wl,--no-as-needed", await library("c10")],
    }),
    buildKernels("tests/programs/large/kernels.cu"),
  ]);
  using run = await record([...command, name], { env });
  return await run.replay(["--guard-blocks", "--regions-strict", ...flags], {
    env: { ...env, ...more },
  });
}

for (const name of ["correct", "table_in_bounds", "whole_vector_read", "stale_word"]) {
  testFor(name)(`${name}: every launch is guarded, and no result changes`, async () => {
    const { status, stdout, report: { launches, coverage } } = await guard(name);
    assert.deepEqual(
      [status, launches.guarded, coverage.bounds.skipped],
      [0, launches.total, []],
      stdout,
    );
  });
}

/** With the kernel, the block's size, the side, and for a write its distance. */
const OVERRUNS = {
  "write_past_end": ["write_at", SIZE, "after", 1],
  "write_before_start": ["write_at", SIZE, "before", 1],
  "write_far_past_end": ["write_at", SIZE, "after", (6 << 20) + 1],
  "read_past_end": ["read_at", SIZE, "after", undefined],
  "read_before_start": ["read_at", SIZE, "before", undefined],
  "small_block_overrun": ["sum", 512, "after", 4],
  "table_past_end": ["write_through", SIZE, "after", 1],
};

for (const [name, expected] of Object.entries(OVERRUNS)) {
  testFor(name)(`${name} is found to the byte`, async () => {
    const { status, stdout, report } = await guard(name);
    const found = report.findings.map((it) => [it.kernel, it.block.bytes, it.side, it.distance]);
    assert.deepEqual([status, found, report.problems], [1, [expected], []], stdout);
    assert.equal(report.findings[0].indirect, name.startsWith("table") || undefined);
  });
}

Deno.test("a freed block beside a large one is found", async () => {
  const { stdout, report } = await guard("freed_beside_large");
  const found = report.findings.map((it) => [it.kind, it.argument.index]);
  assert.deepEqual([found, report.problems], [[["use-after-free", 2]], []], stdout);
});

Deno.test("a block with no room for compute-sanitizer's copy is not blamed on that tool", async () => {
  const { status, report } = await guard("write_past_end", [], WITH_SANITIZER);
  assert.equal(status, 1);
  assert.match(report.notes.join(), /inside the kernel: the GPU has no room for a copy/);
});

Deno.test("a budget that the user sets also holds for guarding in place", async () => {
  const { status, report } = await guard("write_past_end", ["--guard-budget-mb", "4"]);
  assert.deepEqual([status, report.launches.unguarded], [3, { "over the guard's budget": 1 }]);
});
