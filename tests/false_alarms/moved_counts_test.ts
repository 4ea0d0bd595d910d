/** A count beside the top of an old pointer looks like a pointer, and moving that word changes it. */
import assert from "node:assert/strict";
import { recorded } from "../support/checked.ts";

Deno.test("a count that looks like a pointer is dismissed with no control run", async () => {
  using run = await recorded("count-beside-view");
  const { status, stderr, report } = await run.replay(["--guard-blocks", "--verbose"]);
  assert.deepEqual([status, report.launches.guarded], [0, 3]);
  // All blocks guarded, all such words made invalid, and the count's block guarded alone.
  assert.equal(stderr.match(/the check pass ended.*fault/g).length, 3, stderr);
});

Deno.test("a loop on a count that looks like a pointer does not wait for the watchdog", async () => {
  using run = await recorded("late-loop-count");
  const flags = ["--guard-blocks", "--verbose", "--sync-watchdog-ms", "3600000"];
  const { status, stderr, report } = await run.replay(flags);
  assert.deepEqual([status, report.launches.guarded], [0, 4]);
  assert.match(stderr, /hang/);
});

Deno.test("a slow kernel is not taken for one that loops on a moved count", async () => {
  using run = await recorded("slow-with-view");
  const { status, stdout, report } = await run.replay(["--guard-blocks", "--guard-side", "after"]);
  assert.deepEqual([status, report.launches.guarded], [0, 1], stdout);
});
