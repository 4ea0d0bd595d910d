/** A block that takes more than half of the device has no room for a copy, and is guarded in place. */
import assert from "node:assert/strict";
import { alsoOnHip } from "../kit/build.ts";
import { WITH_SANITIZER } from "../support/sanitizer.ts";
import { guard } from "./large_programs.ts";

const testFor = alsoOnHip("table_in_bounds");

for (const name of ["correct", "table_in_bounds", "whole_vector_read", "stale_word"]) {
  testFor(name)(`${name}: every launch is guarded, and no result changes`, async () => {
    const { status, stdout, report: { launches, coverage } } = await guard(name);
    assert.deepEqual(
      [status, launches.guarded, coverage.bounds.skipped],
      [0, launches.total, []],
      stdout,
    );
  });
}

Deno.test("a freed block beside a large one is found", async () => {
  const { stdout, report } = await guard("freed_beside_large");
  const found = report.findings.map((it) => [it.kind, it.argument.index]);
  assert.deepEqual([found, report.problems], [[["use-after-free", 2]], []], stdout);
});

Deno.test("a block with no room for compute-sanitizer's copy is not blamed on that tool", async () => {
  const { status, report } = await guard("two_overruns", [], WITH_SANITIZER);
  assert.equal(status, 1);
  assert.match(report.notes.join(), /2 findings without .* the GPU has no room for a copy/);
});

Deno.test("a budget that the user sets also holds for guarding in place", async () => {
  const { status, report } = await guard("write_past_end", ["--guard-budget-mb", "4"]);
  assert.deepEqual([status, report.launches.unguarded], [3, { "over the guard's budget": 1 }]);
});

const SIDES = { even_in_bounds: [], even_past_end: ["after"], even_before_start: ["before"] };

for (const [name, sides] of Object.entries(SIDES)) {
  Deno.test(`${name}: with room for one copy, the two layouts take turns in it`, async () => {
    const flags = ["--guard-budget-mb", "150", "--verbose"];
    const { stdout, stderr, report } = await guard(name, flags, { GTRACE_TEST_MEMORY_MB: "1024" });
    assert.deepEqual([report.findings.map((it) => it.side), report.problems], [sides, []], stdout);
    assert.equal(report.launches.guarded, 4);
    assert.doesNotMatch(stderr, /in-place guard/);
    assert.equal(/the check pass ended.*fault/.test(stderr), sides.length > 0);
  });
}
