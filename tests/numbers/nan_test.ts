/** `--nan` on tensors with types. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { testOnBoth } from "../kit/build.ts";
import { gtrace, record } from "../support/gtrace.ts";
import { command, marksIn } from "../support/typed_programs.ts";

async function replay(words: string, ...flags: string[]) {
  using run = await record(await command("not_finite", words));
  return await run.replay(["--nan", ...flags]);
}

const reasonsOf = (report) => report.coverage.numerics.skipped.map(({ reason }) => reason).sort();

/** Each has the mark of the line to blame, or null if it is correct. */
const TESTS = {
  "upload": "upload",
  "infinite-batch": "upload",
  "distances": null,
  "handled": null,
  "graph": "narrow",
  "graph-output": "narrow",
  "graph-output,read": "narrow",
  "masked-row": "shift",
  "masked-row,padded": "shift",
  "beside-mask": "beside",
  "workspace": "narrow",
  "resized": "narrow",
  "resized,both": "narrow",
  "resized,cleaned": null,
  "preset": "divide",
  "reduced": "narrow",
  "reduced,finite": "all-reduce",
  "odd-size": "narrow",
  "overflow,fixed": null,
};

Deno.test("each test of a suite has its own line blamed", async () => {
  const { stdout, report } = await replay(`suite ${Object.keys(TESTS).join(" ")}`);
  const found = Object.fromEntries(report.tests.map(({ name }) => [name, null]));
  for (const { tests, launched_at } of report.findings) {
    for (const name of tests) found[name] = marksIn(launched_at, "not_finite")[0];
  }
  assert.deepEqual([found, report.problems], [TESTS, []], stdout);
});

Deno.test("a suite with too many findings does not call its later tests clean", async () => {
  const tests = Array.from({ length: 17 }, (_, index) => `upload,${index}`);
  const { report } = await replay(`suite ${tests.join(" ")}`);
  assert.match(report.problems.join(), /stopped after 16 findings/);
  assert.deepEqual(report.tests.filter(({ verdict }) => verdict === "clean"), []);
});

/** These have a loop, or take replays of their own. */
const BUGS = {
  "scaler never-skips": "narrow",
  "clipping statistics": "narrow",
  "freed-weights": "divide",
  "table": "narrow",
  "faults-when-finite": "divide",
};

for (const [words, mark] of Object.entries(BUGS)) {
  Deno.test(`${words} is blamed on the line marked ${mark}`, async () => {
    const { status, stdout, report } = await replay(words);
    const found = report.findings.map((it) => [it.kind, ...marksIn(it.launched_at, "not_finite")]);
    assert.deepEqual([status, found, report.problems], [1, [["non-finite", mark]], []], stdout);
  });
}

/** With the reasons for which something was passed over. */
const CORRECT = {
  "scaler": ["gradient-scaler", "masks"],
  "scaler ranks": ["gradient-scaler", "masks"],
  "long-line": [],
  "waits-across-steps": [],
  "clipping": ["gradient-scaler"],
  "near-overflow": ["other-overflow"],
  "scratch": ["untyped"],
  "untyped finite": ["no-types", "untyped"],
  "constants": ["intended", "masks"],
  "unwritten": ["untyped", "unwritten"],
};

for (const [words, reasons] of Object.entries(CORRECT)) {
  Deno.test(`${words} is no finding`, async () => {
    const { status, stdout, report } = await replay(words);
    assert.deepEqual([status, reasonsOf(report)], [0, reasons], stdout);
  });
}

testOnBoth("an overflow is blamed on the narrowing, with its place, inputs and chain", async () => {
  const { stdout, report: { findings: [finding, ...others] } } = await replay("overflow");
  const { count, positive_infinity, first_index, inputs, chain } = finding.non_finite;
  assert.deepEqual(
    [finding.kernel, finding.block.dtype, others],
    ["to_half", "float16", []],
    stdout,
  );
  assert.deepEqual([count, positive_infinity, first_index], [1, 1, [2, 7]]);
  assert.deepEqual(inputs.map((it) => [it.argument, it.value, it.min, it.max]), [[
    0,
    90000,
    2,
    90000,
  ]]);
  assert.deepEqual(chain.map((it) => [it.kernel, it.nan]), [["to_float", 0], ["subtract", 1]]);
  assert.match(
    stdout,
    /values +1 \+inf; the first is at \[2, 7\]\n +inputs +.*90000 there; from 2 to 90000/,
  );
});

for (const [program, kernel] of [["overflow", "to_half"], ["minus-infinity", "divide"]]) {
  Deno.test(`${program} is the same beside the guard, and its extract has it too`, async () => {
    using run = await record(await command("not_finite", program));
    const { stdout, report: { findings } } = await run.replay(["--nan", "--guard-blocks"]);
    assert.deepEqual(findings.map((it) => it.kernel), [kernel], stdout);
    const words = /gtrace (extract .*) -o /.exec(stdout)![1].split(" ");
    const extracted = await gtrace([...words, "-o", join(run.folder, "bug")]);
    assert.match(
      extracted.stdout,
      /reproduces the non-finite finding.*gtrace replay .*--nan/s,
      extracted.stderr,
    );
  });
}

Deno.test("the chain in a graph is whole where its output reuses a temporary's memory", async () => {
  const { stdout, report: { findings: [{ kernel, non_finite }] } } = await replay("graph-reuses");
  const kernels = [kernel, ...non_finite.chain.map((it) => it.kernel)];
  assert.deepEqual(kernels, ["divide", "scale", "sum"], stdout);
});

Deno.test("an input with no type is named if it may hold the NaN already", async () => {
  const { stdout } = await replay("resized made");
  assert.match(stdout, /inputs +argument 0, 256 bytes with no type, allocated at .*bits of a NaN/);
});

Deno.test("with no types a NaN's bits are no finding, and the run is not called clean", async () => {
  const { status, report } = await replay("untyped");
  assert.deepEqual([status, report.findings, reasonsOf(report)], [3, [], [
    "no-types",
    "untyped",
    "untyped-nan",
  ]]);
});
