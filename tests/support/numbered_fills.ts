/** Checks a trace of tests/programs/recording/crowd.cpp, in memory that does not grow with it. */
import assert from "node:assert/strict";
import { EventReader, openTrace } from "../../src/trace/mod.ts";

/** How many fills each thread of each process made. Throws if one is missing or out of order. */
export function numberedFills(trace: string): number[][] {
  const { processes, problems } = openTrace(trace);
  assert.deepEqual(problems, []);
  return processes.map(({ chunks: [chunk] }) => {
    const next = new Map<number, number>();
    using reader = new EventReader(chunk);
    for (let event; (event = reader.next());) {
      if (event.op !== "fill") continue;
      const expected = next.get(event.thread) ?? 0;
      if (event.value !== expected) assert.fail(`event ${event.number} is not fill ${expected}`);
      next.set(event.thread, expected + 1);
    }
    assert.equal(reader.damage, undefined);
    return [...next.values()];
  });
}
