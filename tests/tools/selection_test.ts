/** Which launches are checked: repeats, `--event` and `--kernel-filter`. */
import assert from "node:assert/strict";
import { testOnBoth } from "../kit/build.ts";
import { GUARD, recorded } from "../support/checked.ts";
import { programCommand, record } from "../support/gtrace.ts";

testOnBoth("one run reports each distinct bug, and folds repeats", async () => {
  using run = await recorded("late-and-repeated");
  const { report } = await run.replay(GUARD);
  assert.deepEqual(report.findings.map((it: never) => [it["kernel"], it["count"]]), [[
    "increment",
    3,
  ], ["fill", 1]]);
  assert.deepEqual(report.launches.unguarded, { "already reported": 7 });
  assert.deepEqual([report.launches.total, report.launches.guarded, report.readbacks.equal], [
    41,
    34,
    1,
  ]);

  const filtered = await run.replay([...GUARD, "--kernel-filter", "fill"]);
  assert.deepEqual(filtered.report.findings.map((it: never) => it["kernel"]), ["fill"]);
  assert.deepEqual(filtered.report.launches.unguarded, { "not selected": 40 });
  const innocent = await run.replay([...GUARD, "--event", String(report.findings[0].event - 1)]);
  assert.deepEqual([innocent.status, innocent.report.launches.guarded], [0, 1]);
  const anothersEvent = ["--event", String(report.findings[0].event), "--kernel-filter", "fill"];
  for (const choice of [["--event", "0"], ["--kernel-filter", "absent"], anothersEvent]) {
    assert.equal((await run.replay([...GUARD, ...choice])).status, 2);
  }
});

Deno.test("a kernel that ran only before the window is not called clean", async () => {
  const command = await programCommand("checked", ["late-and-repeated"]);
  using run = await record(command, { flags: ["--start-at-launch", "40"] });
  assert.equal((await run.events(["--op", "kernel"])).length, 2);
  for (
    const choice of [["--kernel-filter", "increment"], [
      "--replace-kernel",
      `increment=${command[1]}`,
    ]]
  ) {
    const { status, stderr } = await run.replay([...GUARD, ...choice]);
    assert.deepEqual([status, /no kernel .*"increment" was launched/.test(stderr)], [2, true]);
  }
});

Deno.test("--event ends the search for nondeterminism too", async () => {
  using run = await recorded("nondeterministic");
  const [first] = await run.events(["--op", "readback"]);
  const { status, report } = await run.replay(["--event", String(first.event)]);
  assert.deepEqual([status, report.readbacks], [0, { equal: 0, nondeterministic: 1, diverged: 0 }]);
});

Deno.test("--event compares a readback whose result came later", async () => {
  using run = await recorded("nondeterministic-async");
  const [{ event }] = await run.events(["--op", "readback"]);
  const { report } = await run.replay(["--event", String(event)]);
  assert.deepEqual(report.readbacks, { equal: 0, nondeterministic: 1, diverged: 0 });
});

Deno.test("--event times its launch alone, and refuses a replacement for another", async () => {
  using run = await recorded("fault", 1);
  const [{ event }] = await run.events(["--op", "launch"]);
  const timed = await run.replay(["--event", String(event), "--timing"]);
  assert.equal(timed.status, 0, timed.stdout);
  const replacement = ["--replace-kernel", `fill=${(await programCommand("checked"))[1]}`];
  const { status, stderr } = await run.replay(["--event", String(event), ...replacement]);
  assert.deepEqual([status, /no kernel named "fill" was launched at event/.test(stderr)], [
    2,
    true,
  ]);
});
