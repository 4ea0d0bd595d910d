/** Programs whose verdict is easy to get wrong, under `gtrace check`. */
import assert from "node:assert/strict";
import { check } from "./programs.ts";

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

Deno.test("an overrun through a table names the argument that leads to it", async () => {
  const { stdout, report: { findings: [finding] } } = await check("overrun_through_table");
  const { indirect, argument, pointer, block, distance } = finding;
  assert.deepEqual([indirect, argument.index, pointer, distance], [true, 0, block.address, 32]);
  assert.match(stdout, /through a pointer that argument 0 leads to/);
});

Deno.test("a count under the top of an old pointer is not moved, and a real pointer like it is", async () => {
  const { status, stderr, report } = await check("count_under_stale_top", ["--verbose"]);
  const starts = stderr.match(/the check pass ended/g).length;
  assert.deepEqual([status, report.launches.guarded, starts], [0, 1, 1], stderr);
  const { stdout, report: { findings } } = await check("overrun_across_boundary");
  const found = findings.map((it) => [it.kind, it.block.bytes, it.distance]);
  assert.deepEqual(found, [["out-of-bounds", 1024, 4]], stdout);
});
