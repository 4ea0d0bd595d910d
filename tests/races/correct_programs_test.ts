/** Correct programs that look like races. */
import assert from "node:assert/strict";
import { alsoOnHip } from "../kit/build.ts";
import { reasons, replayed } from "./programs.ts";

const testFor = alsoOnHip("atomic_sums");

/** With the reasons for which some pairs are not checked. */
const CORRECT = {
  two_readers: [],
  views_in_graph: [],
  stale_word: [],
  other_page_unmapped: [],
  beside_capture: [],
  atomic_sums: ["commuting-updates"],
  nondeterministic_beside: ["nondeterministic"],
  flag_between_kernels: ["waits-in-kernel"],
  flag_in_module: ["waits-in-kernel"],
  told_by_host_function: ["signal-to-host"],
  queued_behind_word: ["behind-wait"],
  state_set_for_capture: ["capture-set-up"],
};

for (const [name, expected] of Object.entries(CORRECT)) {
  testFor(name)(`${name} is clean`, async () => {
    const { status, stdout, report } = await replayed(name);
    assert.deepEqual([status, reasons(report)], [0, expected], stdout);
  });
}

Deno.test("a kernel that hangs or faults in a trial does so once for all its pairs", async () => {
  const { status, stderr, report } = await replayed("library_workspace", ["--verbose"]);
  assert.deepEqual([status, reasons(report).sort()], [0, ["nondeterministic", "waits-in-kernel"]]);
  assert.equal(stderr.match(/pass ended: .*trial-fault/g).length, 2, stderr);
});

Deno.test("a program on one stream needs no trial", async () => {
  const { stderr } = await replayed("one_stream", ["--verbose"]);
  assert.deepEqual(stderr.match(/the \w+ pass ended/g), ["the check pass ended"]);
});
