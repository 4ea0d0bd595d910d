/** Correct kernels that outlast the limit on shadow runs that move an ambiguous word. */
import assert from "node:assert/strict";
import { recorded } from "../support/checked.ts";

Deno.test("a slow kernel is not taken for one that loops on a moved count", async () => {
  using run = await recorded("slow-with-view");
  const { status, stdout, report } = await run.replay(["--guard-blocks", "--guard-side", "after"]);
  assert.deepEqual([status, report.launches.guarded], [0, 1], stdout);
});

Deno.test("one stall of the device is no overrun", async () => {
  using run = await recorded("stall-with-view");
  const STALL_ONCE = `${run.folder}/stall`;
  Deno.writeTextFileSync(STALL_ONCE, "");
  const { status, stdout, report } = await run.replay(["--guard-blocks"], { env: { STALL_ONCE } });
  assert.deepEqual([status, report.launches.guarded], [0, 1], stdout);
  assert.throws(() => Deno.statSync(STALL_ONCE), Deno.errors.NotFound);
});
