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

for (const name of ["late-loop-count", "loop-count-after-view"]) {
  Deno.test(`${name}: a loop on a moved count does not wait for the watchdog`, async () => {
    using run = await recorded(name);
    const flags = ["--guard-blocks", "--verbose", "--sync-watchdog-ms", "3600000"];
    const { status, stderr, report } = await run.replay(flags);
    assert.deepEqual([status, report.launches.guarded], [0, 4]);
    assert.match(stderr, /the check pass ended.*trial-fault.*"hang"/);
  });
}
