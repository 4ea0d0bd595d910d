/** Freed blocks, faults, races and unwritten bytes, with the facts that their reports promise. */
import assert from "node:assert/strict";
import { testOnBoth, vendor } from "../kit/build.ts";
import { brief, GUARD, recorded } from "../support/checked.ts";

/** AMD's runtime aborts the program. */
const statusAfterFault = (): number => vendor() === "hip" ? 134 : 1;

for (const name of ["after-free", "stale-graph"]) {
  testOnBoth(`--regions-strict finds ${name}, and the guard alone does not`, async () => {
    using run = await recorded(name);
    const { report } = await run.replay(["--regions-strict"]);
    assert.deepEqual(report.findings.map(brief), [[
      "use-after-free",
      null,
      "increment",
      400,
      [0, 0],
      undefined,
      undefined,
    ]]);
    assert.equal(report.readbacks.equal, 1);
    assert.equal((await run.replay(["--guard-blocks"])).status, 0);
  });
}

Deno.test("a freed block is found behind two arguments, and in a graph's copy", async () => {
  for (
    const [name, kernel, node] of [["after-free-twice", "difference", null], [
      "stale-graph-copy",
      null,
      0,
    ]] as const
  ) {
    using run = await recorded(name);
    const { findings } = (await run.replay(["--regions-strict"])).report;
    assert.deepEqual(findings.map((it: never) => [it["kind"], it["kernel"], it["node"]]), [[
      "use-after-free",
      kernel,
      node,
    ]]);
  }
});

testOnBoth("a fault is pinned to its launch, with or without the guard", async () => {
  using run = await recorded("fault", statusAfterFault());
  for (const flags of [[], GUARD, ["--sync-after-launch"], ["--continue-on-error"]]) {
    const { status, report } = await run.replay(flags);
    const found = report.findings.map((
      it: never,
    ) => [it["kind"], it["kernel"], it["count"], it["error"]]);
    assert.deepEqual([status, found], [1, [[
      "device-fault",
      "fill",
      1,
      { cuda: "CUDA_ERROR_ILLEGAL_ADDRESS", hip: "hipErrorIllegalAddress" }[vendor()],
    ]]]);
  }
});

testOnBoth("a failed assertion comes with its message", async () => {
  using run = await recorded("assertion", statusAfterFault());
  const { stdout, report } = await run.replay();
  assert.match(stdout, /kernel `demand` failed an assertion/);
  assert.match(report.findings[0].message, /Assertion `\*value > 0` failed/);
});

testOnBoth("--races blames the use that nothing waited for", async () => {
  using run = await recorded("race");
  const { status, report: { findings } } = await run.replay(["--races"]);
  assert.deepEqual(findings.map(brief), [[
    "stream-race",
    null,
    "copy",
    400,
    [0, 0],
    undefined,
    undefined,
  ]]);
  assert.deepEqual([status, findings[0].other.kernel, findings[0].neighbour.bytes], [
    1,
    "fill",
    200,
  ]);
});

testOnBoth("--poison blames the first reader of the bytes that reach a readback", async () => {
  using run = await recorded("uninitialized");
  const { status, report: { findings } } = await run.replay(["--poison"]);
  assert.deepEqual(findings.map(brief), [[
    "uninitialized-read",
    null,
    "copy",
    400,
    [0, 0],
    undefined,
    undefined,
  ]]);
  assert.equal(status, 1);
  assert.match(findings[0].other.call, /^(cu|hip)MemcpyDtoH$/);
});
