import assert from "node:assert/strict";
import { type Graph, serialOrder } from "../../src/model/mod.ts";
import { vendor } from "../kit/build.ts";
import { type Recording, testModes } from "../support/coverage.ts";

async function runsWhole(recording: Recording): Promise<void> {
  const { stderr } = await recording.replay(["--verbose"]);
  assert.match(stderr, /runs whole/);
  assert.doesNotMatch(stderr, /runs node by node/);
}

async function runsNodeByNode(recording: Recording): Promise<void> {
  const { stderr } = await recording.replay(["--verbose"]);
  assert.match(stderr, /runs node by node/);
  assert.doesNotMatch(stderr, /runs whole/);
}

testModes("graphs", {
  "forks": { launches: 10, readbacks: 1, also: runsWhole },
  "updates": { launches: 15, readbacks: 8 },
  "allocations": { launches: 6, readbacks: 1, also: runsWhole },
  "events": { launches: 8, readbacks: 2, also: runsWhole },
  "pinned-copies": { launches: 9, readbacks: 4 },
  "host-nodes": { launches: 3, readbacks: 4 },
  "notification": { launches: 1, readbacks: 1, also: runsWhole },
  "value-writes": {
    launches: 2,
    readbacks: 2,
    also: (recording) => vendor() === "hip" ? runsNodeByNode(recording) : runsWhole(recording),
  },
  "value-wait": { launches: 2, readbacks: 1 },
  "clusters": {
    isCudaOnly: true,
    launches: 2,
    readbacks: 1,
    async also(recording) {
      const [node] = await recording.events(["--op", "graphNode"]);
      assert.deepEqual(node.work.attributes, [4, 2, 1, 1]);
    },
  },
});

Deno.test("node by node, a branch that waits for a word comes after the one that may write it", () => {
  const node = (op: string, ...after: number[]) => ({ work: { op }, after });
  const nodes = [
    node("waitValue"),
    node("launch", 0),
    node("launch"),
    node("upload", 2),
    node("copy", 1, 3),
  ];
  assert.deepEqual([...serialOrder({ nodes } as Graph)], [2, 3, 0, 1, 4]);
});
