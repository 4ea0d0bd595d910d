/** Overruns in launches that are guarded in place. */
import assert from "node:assert/strict";
import { alsoOnHip } from "../kit/build.ts";
import { guard } from "./large_programs.ts";

const SIZE = (100 << 20) + 77;
const testFor = alsoOnHip("write_past_end");

/** With the kernel, the block's size, the side, and for a write its distance. */
const OVERRUNS = {
  "write_past_end": ["write_at", SIZE, "after", 1],
  "write_before_start": ["write_at", SIZE, "before", 1],
  "write_far_past_end": ["write_at", SIZE, "after", (6 << 20) + 1],
  "read_past_end": ["read_at", SIZE, "after", undefined],
  "read_before_start": ["read_at", SIZE, "before", undefined],
  "small_block_overrun": ["sum", 512, "after", 4],
  "table_past_end": ["write_through", SIZE, "after", 1],
};

for (const [name, expected] of Object.entries(OVERRUNS)) {
  testFor(name)(`${name} is found to the byte`, async () => {
    const { status, stdout, report } = await guard(name);
    const found = report.findings.map((it) => [it.kernel, it.block.bytes, it.side, it.distance]);
    assert.deepEqual([status, found, report.problems], [1, [expected], []], stdout);
    assert.equal(report.findings[0].indirect, name.startsWith("table") || undefined);
  });
}
