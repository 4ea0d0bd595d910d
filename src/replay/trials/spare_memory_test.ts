import assert from "node:assert/strict";
import { Scratch } from "./scratch.ts";
import { Slots } from "./slots.ts";
import { shareLimit } from "./spare_memory.ts";

const MIB = 2 ** 20;

/** Each launch has the sizes of its slots and of its scratch memory, in MiB. Returns what is mapped after each. */
function mappedAfter(launches, limit, pool = limit) {
  let mapped = 0;
  const device = {
    pageBytes: 2 * MIB,
    reserve: (_, address) => address,
    createPhysical() {},
    releasePhysical() {},
    map: (_, bytes) => mapped += bytes / MIB,
    unmap: (_, bytes) => mapped -= bytes / MIB,
  };
  const slots = new Slots(device, 0, () => {});
  const scratch = new Scratch(device, slots, () => {});
  shareLimit(slots, scratch, limit * MIB);
  return launches.map(({ copies = [], saved = [] }) => {
    slots.giveAllBack();
    scratch.giveAllBack();
    for (const size of saved) scratch.take({ address: 0, bytes: size * MIB });
    for (const size of copies) slots.take(size * MIB, pool * MIB);
    return mapped;
  });
}

const TURNS = [{ saved: [640] }, { copies: [256, 512] }, { saved: [640] }];

Deno.test("slots and scratch memory stay within one limit", () => {
  assert.deepEqual(mappedAfter(TURNS, 1024), [640, 768, 896]);
});

Deno.test("nothing is unmapped below the limit, or below a larger pool", () => {
  assert.deepEqual(mappedAfter(TURNS, 2048), [640, 1408, 1408]);
  assert.deepEqual(mappedAfter(TURNS, 1024, 2048), [640, 1408, 1408]);
});

Deno.test("small slots leave scratch memory mapped that fills the limit", () => {
  const step = [{ saved: [1024] }, { copies: [2] }, { copies: [4] }];
  assert.deepEqual(mappedAfter([...step, ...step], 1024), [1024, 1026, 1030, 1030, 1030, 1030]);
});

Deno.test("one launch may take more than the limit, and keeps what it has taken", () => {
  const launches = [{ saved: [512, 512] }, { saved: [512], copies: [1024] }];
  assert.deepEqual(mappedAfter(launches, 1024), [1024, 1536]);
});
