/** What was not checked is named, and denies a clean verdict unless the user chose it. */
import assert from "node:assert/strict";
import { record } from "../support/gtrace.ts";
import { rewriteTrace } from "../support/rewrite.ts";
import { check, command } from "./programs.ts";

const skipped = (report, name) =>
  Object.fromEntries(report.coverage[name].skipped.map(({ reason, count }) => [reason, count]));

/** With the flags, and the check with the reason and the count that its coverage gives. */
const UNCHECKED = {
  "only_launch_refused": [[], "replay", "refused", 1],
  "no_work": [[], "trace", "no-work", 1],
  "only_scalars": [[], "bounds", "no-pointer", 1],
  "overrun_over_budget": [["--guard-budget-mb", "3"], "bounds", "over-budget", 9],
  "faults_only_when_both_move": [[], "bounds", "unexplained-fault", 1],
};

for (const [name, [flags, tool, reason, count]] of Object.entries(UNCHECKED)) {
  Deno.test(`${name} is not called clean`, async () => {
    const { status, stdout, report } = await check(name, flags);
    assert.deepEqual(
      [status, report.findings, skipped(report, tool)[reason]],
      [3, [], count],
      stdout,
    );
    assert.match(stdout, /^incomplete: .*No findings, but the check is incomplete/ms);
  });
}

Deno.test("a launch whose copies are over the budget is guarded in place", async () => {
  const { stdout, report } = await check("overrun_over_budget", ["--guard-budget-mb", "8"]);
  assert.deepEqual(
    [report.findings.map((it) => it.kernel), report.problems],
    [["move"], []],
    stdout,
  );
});

Deno.test("a launch that the program saw finish is not blamed for a later device error", async () => {
  using run = await record([...await command(), "fault_after_clean_launch"]);
  const [first, second] = await run.events(["--op", "launch"]);
  assert.deepEqual((await run.replay()).report.findings.map((it) => it.event), [second.event]);

  Deno.renameSync(run.trace, `${run.trace}.original`);
  rewriteTrace(`${run.trace}.original`, run.trace, (event) => {
    if (event.number === first.event) event.parameters.fill(0);
  });
  const { status, report } = await run.replay();
  assert.deepEqual([status, report.findings], [3, []]);
  assert.deepEqual(skipped(report, "replay"), { "fault-only-on-replay": 1 });
});

Deno.test("the last lines name the checks that were off, and a window", async () => {
  const { status, stdout, report } = await check("many_streams 9", [
    "--no-races",
    "--no-poison",
    "--start-at-launch",
    "5",
  ]);
  assert.equal(status, 0, stdout);
  const off = [
    "races (--races)",
    "stale pointers into reused memory (--quarantine)",
    "host accesses before a wait (--watch-host)",
    "uninitialized reads (--poison)",
  ];
  assert(stdout.includes(`not looked for: ${off.join(", ")}`), stdout);
  assert.match(stdout, /only part of the run was checked: \d launches in 1 window/);
  assert.equal(report.coverage.races.skipped[0].cause, "chosen");
});

Deno.test("each check of `check` can be turned off", async () => {
  const off = {
    "--no-guard": "refused_free",
    "--no-regions-strict": "remapped_under_blocks",
    "--no-races": "plain_reuse",
    "--no-poison": "last_element_unwritten",
  };
  for (const [flag, name] of Object.entries(off)) {
    assert.deepEqual((await check(name, [flag])).report.findings, [], flag);
  }
});
