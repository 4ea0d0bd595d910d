/** The flags that choose what the guard checks. */
import assert from "node:assert/strict";
import { recorded } from "../support/checked.ts";
import { gtrace, programCommand, scratch } from "../support/gtrace.ts";

Deno.test("check --guard-segments guards segments in place of blocks", async () => {
  using folder = scratch();
  const check = async (name: string) =>
    await gtrace(["check", "--guard-segments", "--", ...await programCommand("checked", [name])], {
      cwd: folder.path,
    });
  assert.equal((await check("write-after")).status, 0);
  assert.match(
    (await check("past-segment")).stdout,
    /repeat +gtrace replay \S+ --guard-segments --regions/,
  );
});

Deno.test("flags that would do nothing get a warning", async () => {
  using run = await recorded("write-after");
  using empty = scratch();
  const stderrOf = async (...flags: string[]) => (await run.replay(flags)).stderr;
  assert.match(
    await stderrOf("--guard-side", "after"),
    /--guard-side does nothing without --guard-blocks/,
  );
  assert.match(await stderrOf("--regions", empty.path), /holds no sidecar/);
  assert.equal(await stderrOf("--guard-blocks", "--guard-side", "after"), "");
  assert.equal((await gtrace(["replay", run.trace, "--report", ""])).status, 2);
});

Deno.test("--guard-side checks one end", async () => {
  using before = await recorded("write-before");
  using after = await recorded("write-after");
  const statuses = [];
  for (const run of [before, after]) {
    for (const side of ["before", "after"]) {
      statuses.push((await run.replay(["--guard-blocks", "--guard-side", side])).status);
    }
  }
  assert.deepEqual(statuses, [1, 0, 0, 1]);
});

Deno.test("--guard-segments sees past an allocation, and not inside a pool", async () => {
  using outside = await recorded("past-segment");
  using inside = await recorded("write-after");
  assert.equal((await outside.replay(["--guard-segments"])).report.findings[0].block.bytes, 400);
  assert.equal((await inside.replay(["--guard-segments"])).status, 0);
  assert.equal((await inside.replay(["--guard-blocks", "--no-regions"])).status, 0);
});
