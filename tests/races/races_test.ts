/** Races on live memory and escaped captures, each with its fixed twin. */
import assert from "node:assert/strict";
import { alsoOnHip } from "../kit/build.ts";
import { programCommand, record, scratch } from "../support/gtrace.ts";
import { reasons, replayed, summary } from "./programs.ts";

const testFor = alsoOnHip("read_after_write", "graph_branches", "kernel_escapes");

const BUGS = {
  read_after_write: "stream-race: move read, set write",
  lost_race: "stream-race: move read, set write",
  write_after_read: "stream-race: set write, move read",
  zeros_over_zeros: "stream-race: move read, set write",
  two_stores: "stream-race: set write, set write",
  two_updates: "stream-race: scale write, add write",
  views_overlap: "stream-race: set write, set write",
  bytes_overlap: "stream-race: set_bytes write, set_bytes write",
  columns: "stream-race: set_every write, set_every write",
  ring_wraps_early: "stream-race: set write, move read",
  indices_rewritten: "stream-race: gather read, cuMemsetD32 write",
  nondeterministic_reader: "stream-race: stamp read, cuMemcpyHtoD write",
  nondeterministic_reader_of_part: "stream-race: jitter read, cuMemsetD8 write",
  readback_of_result: "stream-race: cuMemcpyDtoH read, set write",
  copy_and_fill: "stream-race: cuMemsetD8 write, cuMemcpyDtoD read",
  pitched_fills: "stream-race: cuMemsetD2D8 write, cuMemsetD2D8 write",
  offload_and_reload: "stream-race: cuMemcpyHtoD read, cuMemcpyDtoH write",
  across_gpus: "stream-race: cuMemcpyPeer read, set write",
  graph_branches: "stream-race: move read, set write",
  unmapped: "stream-race: set write, cuMemUnmap free",
  freed_on_other_stream: "stream-race: set write, cuMemFree free",
  dependent_reads_early: "stream-race: consume read, move write",
  dependent_writes_early: "stream-race: set write, move read",
  programmatic_edge: "stream-race: consume read, set write",
  kernel_escapes: "escaped-capture: move write, move read",
  fill_escapes: "escaped-capture: cuMemsetD8 write, count write",
  last_kernel_escapes: "escaped-capture: move read, set write",
};

for (const [name, expected] of Object.entries(BUGS)) {
  testFor(name)(`${name} is one finding, and its fixed twin is clean`, async () => {
    const [bug, twin] = await Promise.all([replayed(name), replayed(`${name} fixed`)]);
    const { findings, problems } = bug.report;
    assert.deepEqual(
      [bug.status, findings.map(summary), problems],
      [1, [expected], []],
      bug.stdout,
    );
    assert.deepEqual([twin.status, reasons(twin.report)], [0, []], twin.stdout);
  });
}

Deno.test("a race shows both lines and the missing wait, and explains the readback", async () => {
  // Under the guard, work runs in the recorded order, so the replay never loses the race too.
  const { stdout, report } = await replayed("lost_race", ["--guard-blocks"]);
  assert.match(
    stdout,
    /kernel `move` reads a 512-byte block that another stream may still be writing/,
  );
  assert.match(stdout, /writer +kernel `set`.*\n +--> .*\n.*cuLaunchKernel/);
  assert.match(stdout, /missing +stream 0x\w+ does not wait for the stream that wrote it/);
  assert.equal(report.explained_readbacks, 1);
});

Deno.test("a race for unwritten bytes is no uninitialized read too", async () => {
  const { stdout, report } = await replayed("read_before_first_write", ["--poison"]);
  assert.deepEqual(report.findings.map(summary), ["stream-race: set write, move read"], stdout);
});

Deno.test("a race between kernels that only have a vendor's name is a finding", async () => {
  const { report } = await replayed("dependent_in_library");
  assert.deepEqual(report.findings.map(summary), [
    "stream-race: cudnn_consume read, cudnn_consume write",
  ]);
});

Deno.test("a race within a vendor's library is a note, or a finding if asked", async () => {
  using folder = scratch();
  const [program, kernels] = await programCommand("races/cases", [], "races/kernels");
  const library = `${folder.path}/libcudnn.so`;
  Deno.copyFileSync(program, library);
  using run = await record([library, kernels, "dependent_in_library"]);
  const { status, stdout, report } = await run.replay(["--races"]);
  assert.equal(status, 0, stdout);
  const [, event] = /race of its own: kernel `cudnn_consume`.*--event (\d+)/.exec(report.notes);
  const chosen = await run.replay(["--races", "--event", event]);
  assert.deepEqual(chosen.report.findings.map(summary), [
    "stream-race: cudnn_consume read, cudnn_consume write",
  ]);
});
