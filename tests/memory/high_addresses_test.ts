/** An Arm host has 48-bit addresses, so its traces hold higher ones than any x86_64 program's. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { replay } from "../support/fixture.ts";
import { record, scratch } from "../support/gtrace.ts";
import { writePythonProgram } from "../support/python_program.ts";
import { rewriteTrace } from "../support/rewrite.ts";

Deno.test("an overrun is found near the top of a 48-bit address space", async () => {
  using folder = scratch();
  using run = await record(await writePythonProgram(join(folder.path, "program.py")));
  const high = join(folder.path, "high");
  const raised = (address: number) => 0xfffd * 2 ** 32 + address % 2 ** 32;
  let block = 0;
  rewriteTrace(run.trace, high, (event) => {
    if (event.op === "allocate") block = event.address = raised(event.address);
    if (event.op !== "launch") return;
    const { buffer, byteOffset } = event.parameters;
    new DataView(buffer, byteOffset).setBigUint64(0, BigInt(block), true);
  });
  const { status, report } = await replay(high, "--guard-blocks");
  const [{ kind, block: { address } }] = report.findings;
  assert.deepEqual([status, kind, Number(address)], [1, "out-of-bounds", block]);
});
