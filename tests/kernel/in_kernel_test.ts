/** `--in-kernel`, with a stand-in for compute-sanitizer. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { WITH_SANITIZER } from "../support/sanitizer.ts";
import { lineOf, recordCase } from "./programs.ts";

type Run = Awaited<ReturnType<typeof recordCase>>;

async function check(run: Run, flags: string[] = [], env = {}) {
  const result = await run.replay(["--in-kernel", ...flags], {
    env: { ...WITH_SANITIZER, ...env },
  });
  const { checked, skipped } = result.report.coverage.kernel;
  const counts = { checked, ...Object.fromEntries(skipped.map((it) => [it.reason, it.count])) };
  return { ...result, counts, findings: result.report.findings };
}

Deno.test("a race is blamed on the launch whose inputs cause it, with both lines", async () => {
  using run = await recordCase("reduce 1");
  const { status, stdout, findings } = await check(run);
  assert.deepEqual([status, findings.map((it) => it.kind)], [1, ["kernel-race"]], stdout);
  const [{ threads, inside }] = findings;
  assert.deepEqual(threads, [64, 1, 1]);
  assert.deepEqual(
    [inside.line, inside.access, inside.other.line, inside.other.access],
    [lineOf("shared write"), "write", lineOf("shared read"), "read"],
  );
  assert.match(stdout, /threads of kernel `reduce` race on shared memory/);
  assert.match(stdout, /inside +\S+, a write\n.*shared write\n +other +\S+, a read\n.*shared read/);
  assert.match(stdout, /repeat .*--in-kernel/);
});

Deno.test("a correct program is checked once for each kernel and shape", async (test) => {
  using run = await recordCase("reduce 0");
  const SANITIZER_RUNS = join(run.folder, "runs");
  const { status, stdout, counts } = await check(run, [], { SANITIZER_RUNS });
  assert.deepEqual([status, counts], [0, { checked: 3, "repeated-shape": 77 }], stdout);
  assert.equal(Deno.readTextFileSync(SANITIZER_RUNS), "memcheck\nracecheck\nsynccheck\n");

  await test.step("with no sanitizer that works, the run is not clean", async () => {
    const absent = await check(run, [], { GTRACE_SANITIZER: "/nonexistent" });
    assert.deepEqual([absent.status, absent.counts["no-sanitizer"]], [3, 3]);
    const refused = await check(run, [], { SANITIZER_MOOD: "refuses" });
    assert.deepEqual([refused.status, refused.counts["sanitizer-failed"]], [3, 3]);
  });
});

Deno.test("stored pointers follow memory that the sanitizer's worker has had to move", async () => {
  using run = await recordCase("follow_within");
  const { status, stdout, counts } = await check(run, [], { SANITIZER_MOOD: "takes-addresses" });
  assert.deepEqual([status, counts], [0, { checked: 1 }], stdout);
});

Deno.test("a warning is counted, and is no finding", async () => {
  using run = await recordCase("reduce 2");
  const { status, counts } = await check(run);
  assert.deepEqual([status, counts.checked, counts["warp-hazard"]], [0, 2, 1]);
});

Deno.test("a misused barrier and an overrun of shared memory are found", async () => {
  using barrier = await recordCase("reduce 3");
  assert.match((await check(barrier)).stdout, /not properly synchronised[^]*Divergent threads/);
  using overrun = await recordCase("reduce 4");
  const { stdout, findings: [{ kind, inside }] } = await check(overrun);
  assert.deepEqual([kind, inside.space], ["out-of-bounds", "shared"]);
  assert.match(stdout, /kernel `reduce` wrote outside its shared memory/);
});

Deno.test("a vendor's kernel is counted, and checked only if it is chosen", async () => {
  using run = await recordCase("cudnn_reduce 1");
  const { status, counts } = await check(run);
  assert.deepEqual([status, counts["vendor-kernel"]], [0, 20]);
  const { findings } = await check(run, ["--kernel-filter", "cudnn"]);
  assert.deepEqual(findings.map((it) => it.kernel), ["cudnn_reduce"]);
});
