import assert from "node:assert/strict";
import { testOnBoth, vendor } from "../kit/build.ts";
import { recordMode, testModes } from "../support/coverage.ts";

testModes("memory", {
  "mappings": { launches: 3, readbacks: 3 },
  "pools": { launches: 9, readbacks: 1 },
  "shaped-copies": { launches: 2, readbacks: 4 },
  "globals": { launches: 3, readbacks: 2 },
  "embedded-pointers": { launches: 2, readbacks: 1 },
  "stored-pointers": {
    launches: 1,
    readbacks: 1,
    storesPointers: true,
    async also(recording) {
      const { status, stdout } = await recording.replay(["--no-placement"]);
      assert.notEqual(status, 0);
      assert.match(stdout, /pointers stored in device memory were not/);
    },
  },
  "failed-calls": {
    launches: 1,
    readbacks: 1,
    async also(recording) {
      const failed = (await recording.events()).filter((event) => event.status);
      const calls = {
        cuda: "cuMemFree cuMemFreeHost cuMemUnmap cuMemAlloc cuLaunchKernel cuMemsetD8",
        hip: "hipFree hipHostFree hipMemUnmap hipMalloc hipModuleLaunchKernel hipMemsetD8",
      };
      assert.equal(failed.map((event) => event.call).join(" "), calls[vendor()]);
    },
  },
});

testOnBoth("memory that no recorded call made is noticed in a page that it shares", async () => {
  using recording = await recordMode("memory", "unseen-neighbour");
  const unseen = await recording.events(["--op", "unseen"]);
  assert.deepEqual(unseen.map((event) => event.bytes), [256]);
});
