import assert from "node:assert/strict";
import { type Recording, recordMode, testModes } from "../support/coverage.ts";

async function tickets(recording: Recording): Promise<{ watched: number[]; changed: number[] }> {
  const events = await recording.events();
  const of = (op: string): number[] =>
    events.filter((event) => event.op === op && event.ticket).map((event) => event.ticket);
  return { watched: of("upload"), changed: of("sourceChanged") };
}

testModes("host_memory", {
  "mapped": { launches: 10, readbacks: 2 },
  "registered": { launches: 10, readbacks: 2 },
  "managed": { launches: 10, readbacks: 2 },
  "halves": { launches: 5, readbacks: 1 },
  "readbacks": { launches: 3, readbacks: 2 },
  "callbacks": { launches: 24, readbacks: 2 },
  "refills": {
    launches: 23,
    readbacks: 3,
    async also(recording) {
      const { watched, changed } = await tickets(recording);
      assert.deepEqual([watched.length, changed], [11, []]);
    },
  },
});

Deno.test("a source that changes in flight is seen at a wait, a host function and a free", async () => {
  using recording = await recordMode("host_memory", "overwrites");
  const { watched, changed } = await tickets(recording);
  assert.equal(watched.length, 3);
  assert.deepEqual(changed, watched);
});
