/** Programs whose verdict is easy to get wrong, under `gtrace check`. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { buildKernels, buildProgram } from "../kit/build.ts";
import { gtrace, record, scratch } from "../support/gtrace.ts";
import { library } from "../support/recording.ts";
import { rewriteTrace } from "../support/rewrite.ts";

let built;
const command = () =>
  built ??= library("c10").then((c10) =>
    Promise.all([
      buildProgram("tests/programs/verdicts/cases.cpp", { flags: ["-Wl,--no-as-needed", c10] }),
      buildKernels("tests/programs/verdicts/kernels.cu"),
    ])
  );

async function check(name, flags = []) {
  using folder = scratch();
  const program = [...await command(), ...name.split(" ")];
  const result = await gtrace(["check", "--report", "report.json", ...flags, "--", ...program], {
    cwd: folder.path,
  });
  const report = JSON.parse(Deno.readTextFileSync(join(folder.path, "report.json")));
  return { ...result, report };
}

const skipped = (report, name) =>
  Object.fromEntries(report.coverage[name].skipped.map(({ reason, count }) => [reason, count]));

/** With the kind, and the kernel or the call that is blamed. */
const BUGS = {
  "plain_reuse": ["stream-race", "set"],
  "wait_on_other_gpu": ["stream-race", "set"],
  "free_on_other_gpu": ["stream-race", "set"],
  "unmap_between": ["stream-race", "set"],
  "pinned_input_is_no_flag": ["stream-race", "move"],
  "block_taken_during_capture": ["use-after-free", "set"],
  "graph_pool_beside_ordinary_pool": ["use-after-free", "move"],
  "remapped_under_blocks": ["use-after-free", "set"],
  "read_after_free": ["use-after-free", "move"],
  "refused_free": ["out-of-bounds", "cuMemsetD8"],
  "fill_overruns_in_graph": ["out-of-bounds", "cuGraphLaunch"],
  "overrun_read": ["out-of-bounds", "move"],
  "overrun_in_pinned": ["out-of-bounds", "set"],
  "overrun_through_table": ["out-of-bounds", "set_through"],
  "overrun_through_nested_tables": ["out-of-bounds", "set_through_two"],
  "table_in_unaligned_block": ["out-of-bounds", "set_through"],
  "freed_block_in_table 1": ["use-after-free", "set_through"],
  "overrun_through_table_of_own_block": ["out-of-bounds", "set_through"],
  "freed_beside_graph_block": ["use-after-free", "move"],
  "unwritten_block_taken_during_capture": ["uninitialized-read", "cuMemcpyDtoH"],
  "output_never_written": ["uninitialized-read", "cuMemcpyDtoH"],
  "pinned_output_is_no_flag": ["stream-race", "move"],
  "long_table 1": ["out-of-bounds", "set_last_of_each"],
  "unwritten_into_pinned": ["uninitialized-read", "move"],
  "unwritten_into_managed": ["uninitialized-read", "move"],
  "last_element_unwritten": ["uninitialized-read", "cuMemcpyDtoH"],
  "last_column_unwritten": ["uninitialized-read", "cuMemcpyDtoH"],
  "unwritten_element_alone": ["uninitialized-read", "cuMemcpyDtoH"],
};

for (const [name, expected] of Object.entries(BUGS)) {
  Deno.test(`${name} is one finding, and no problem`, async () => {
    const { status, stdout, report } = await check(name);
    const found = report.findings.map((it) => [it.kind, it.kernel ?? it.call]);
    assert.deepEqual([status, found, report.problems], [1, [expected], []], stdout);
  });
}

/** With what the last lines must say. */
const CORRECT = {
  "wait_on_own_gpu": /2 of 2 launches guarded/,
  "free_on_own_gpu": /2 of 2 launches guarded/,
  "polled_flag": /1 reuse of a block on another stream not checked/,
  "polled_flag_reset": /reuses of a block on another stream not checked/,
  "empty_block_copied": /1 readback of unwritten bytes that look like an empty block/,
  "struct_padding_copied": /look like the padding of structs/,
  "freed_block_in_table 0": /1 of 1 launch guarded/,
  "graph_block_only_filled": /^No findings/m,
  "graph_block_only_in_table": /1 launch partly guarded: in a graph's pool/,
  "long_table 0": /1 of 1 launch guarded/,
  "one_launch_refused":
    /refused 1 launch of kernel `set` with error 1.*\n +--> .*\n.*cuLaunchKernel/,
  "large_array_in_pieces":
    /12 of 12 launches guarded.*\n.*not looked for.*\n.*used a segment of 67.1 MB, which was guarded whole/,
  "undeclared_pool": /12 launches used a segment of 33.6 MB.*declare its blocks/,
};

for (const [name, says] of Object.entries(CORRECT)) {
  Deno.test(`${name} is clean`, async () => {
    const { status, stdout } = await check(name);
    assert.equal(status, 0, stdout);
    assert.match(stdout, says);
  });
}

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

Deno.test("an overrun through a table names the argument that leads to it", async () => {
  const { stdout, report: { findings: [finding] } } = await check("overrun_through_table");
  const { indirect, argument, pointer, block, distance } = finding;
  assert.deepEqual([indirect, argument.index, pointer, distance], [true, 0, block.address, 32]);
  assert.match(stdout, /through a pointer that argument 0 leads to/);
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

Deno.test("a count under the top of an old pointer is not moved, and a real pointer like it is", async () => {
  const { status, stderr, report } = await check("count_under_stale_top", ["--verbose"]);
  const starts = stderr.match(/the check pass ended/g).length;
  assert.deepEqual([status, report.launches.guarded, starts], [0, 1, 1], stderr);
  const { stdout, report: { findings } } = await check("overrun_across_boundary");
  const found = findings.map((it) => [it.kind, it.block.bytes, it.distance]);
  assert.deepEqual(found, [["out-of-bounds", 1024, 4]], stdout);
});
