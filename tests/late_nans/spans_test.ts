/** `--nan` on 300 steps, of which it traces only those that go wrong. */
import assert from "node:assert/strict";
import { record } from "../support/gtrace.ts";
import { command, marksIn } from "../support/typed_programs.ts";

/** With the line to blame, and the replays that it takes after the main one. */
const LATE = {
  "overflows": [["narrow"], ["trace-nan"]],
  // The result is from the last step, and so are some of the links that are tried.
  "overflows silent": [["narrow"], ["trace-nan", "examine-nan"]],
  "overflows skips": [["narrow"], ["trace-nan"]],
  "skips": [[], ["trace-nan"]],
  "silent": [[], []],
  "each-step": [["each"], ["trace-nan"]],
  "early-minus multiplied": [["early"], ["trace-nan", "trace-nan"]],
  "early-minus in-place": [["early"], ["trace-nan", "trace-nan"]],
  "early-minus floored": [["early"], ["trace-nan", "trace-nan"]],
  "negated-mask": [[], ["trace-nan", "trace-nan"]],
  "early-bounds": [[], ["trace-nan", "trace-nan"]],
  "early-untyped": [["narrow"], ["trace-nan", "trace-nan"]],
};

for (const [words, expected] of Object.entries(LATE)) {
  Deno.test(`a long run is traced only where it must be: ${words}`, async () => {
    using run = await record(await command("not_finite", `many-steps ${words}`));
    const { stdout, stderr, report } = await run.replay(["--nan", "--verbose"]);
    const marks = report.findings.flatMap((it) => marksIn(it.launched_at, "not_finite"));
    const passes = [...stderr.matchAll(/the (\S+-nan) pass ended/g)].map((it) => it[1]);
    assert.deepEqual([marks, passes, report.problems], [...expected, []], stdout);
    const reasons = report.coverage.numerics.skipped.map(({ reason }) => reason);
    assert.equal(reasons.includes("gradient-scaler"), words.includes("skips"));
  });
}
