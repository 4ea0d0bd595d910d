import assert from "node:assert/strict";
import { type Recording, testModes } from "./support/coverage.ts";

async function runsWhole(recording: Recording): Promise<void> {
  const { stderr } = await recording.replay(["--verbose"]);
  assert.match(stderr, /runs whole/);
  assert.doesNotMatch(stderr, /runs node by node/);
}

testModes("graphs", {
  "forks": { launches: 10, readbacks: 1, also: runsWhole },
  "updates": { launches: 15, readbacks: 8 },
  "allocations": { launches: 6, readbacks: 1, also: runsWhole },
  "events": { launches: 8, readbacks: 2, also: runsWhole },
  "pinned-copies": { launches: 9, readbacks: 4 },
  "host-nodes": { launches: 3, readbacks: 4 },
  "notification": { launches: 1, readbacks: 1, also: runsWhole },
  "value-writes": { launches: 2, readbacks: 2, also: runsWhole },
  "value-wait": { launches: 2, readbacks: 1 },
  "clusters": {
    launches: 2,
    readbacks: 1,
    async also(recording) {
      const [node] = await recording.events(["--op", "graphNode"]);
      assert.deepEqual(node.work.attributes, [4, 2, 1, 1]);
    },
  },
});
