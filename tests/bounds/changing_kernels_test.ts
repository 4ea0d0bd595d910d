/** The guard's short cuts rest on what a kernel has done so far, and must hold when that changes. */
import assert from "node:assert/strict";
import { programCommand, record } from "../support/gtrace.ts";

async function guarded(mode: string) {
  using recording = await record(await programCommand("changing_kernels", [mode]));
  return await recording.replay(["--guard-blocks", "--sync-watchdog-ms", "2000"]);
}

Deno.test("an overrun is found through a pointer that a trusted kernel has stored", async () => {
  const { findings } = (await guarded("stores-pointer")).report;
  assert.deepEqual([findings[0]?.kind, findings[0]?.kernel], ["out-of-bounds", "markThrough"]);
});

for (const mode of ["turns-nondeterministic", "cycles-variable", "takes-lock"]) {
  Deno.test(`a correct kernel that ${mode.replace("-", " ")} late is clean`, async () => {
    const { status, stdout, report } = await guarded(mode);
    assert.equal(status, 0, stdout);
    assert.equal(report.launches.guarded, report.launches.total);
    assert.equal(report.readbacks.equal, 1);
  });
}
