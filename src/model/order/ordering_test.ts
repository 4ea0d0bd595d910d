import assert from "node:assert/strict";
import * as e from "../../../tests/support/events.ts";

const [A, B, C] = [0x1000n, 0x2000n, 0x3000n];
const streams = (options = {}) => [A, B, C].map((it) => e.stream(it, options));
const [FIRST, LAST] = [{ value: 1 }, { value: 2 }];
const [onA, onB] = [e.fill(A, 0, 4, FIRST), e.fill(B, 0, 4, LAST)];
const word = {
  op: "waitValue",
  stream: B,
  address: e.BASE + 64,
  bytes: 4,
  condition: "equal",
  value: 1n,
};
const pooled = (offset, stream) => e.segment(offset, 512, { memory: "pooled", stream });
const otherGpu = [e.context(2), e.segment(1 << 21, 512, { context: 2, device: 1 })];

function isOrdered(events) {
  let first, answer;
  e.run([e.segment(0, 4096), ...events], ({ event, point }, ordering) => {
    if (event.op === "fill" && event.value === FIRST.value) first = point;
    if (event.op === "fill" && event.value === LAST.value) answer = ordering.precedes(first, point);
  });
  return answer;
}

/** What comes between work on A and work on B, and whether that orders them. */
const BETWEEN = {
  "nothing": [[], false],
  "an event": [[e.mark(A, 1n), e.waitFor(B, 1n)], true],
  "two events, through a third stream": [[
    e.mark(A, 1n),
    e.waitFor(C, 1n),
    e.mark(C, 2n),
    e.waitFor(B, 2n),
  ], true],
  "an event of a third stream": [[e.mark(C, 1n), e.waitFor(B, 1n)], false],
  "a refused wait": [[e.mark(A, 1n), { ...e.waitFor(B, 1n), status: 400 }], false],
  "a wait for the stream": [[{ op: "syncStream", stream: A }], true],
  "a wait for a third stream": [[{ op: "syncStream", stream: C }], false],
  "a wait for the context": [[{ op: "syncContext", id: 1 }], true],
  "a wait for a destroyed stream's context": [[{ op: "destroyStream", stream: A }, {
    op: "syncContext",
    id: 1,
  }], true],
  "a wait for another context": [[...otherGpu, { op: "syncContext", id: 2 }], false],
  "the end of another context": [[...otherGpu, { op: "destroyContext", id: 2 }], false],
  "a free": [[e.segment(8192, 512), e.free(8192)], true],
  "a free in another context": [[...otherGpu, e.free(1 << 21)], false],
  "a free of pooled memory": [[pooled(8192, C), e.free(8192)], false],
  "an unmap": [[{ op: "unmap", address: e.BASE + (1 << 21), bytes: 1 << 21 }], false],
  "a pool that hands A's memory to B": [[pooled(8192, A), e.free(8192, A), pooled(8192, B)], true],
  "a pool that hands other memory to B": [
    [pooled(8192, A), e.free(8192, A), pooled(16384, B)],
    false,
  ],
  "a word that A writes": [[e.fill(A, 64, 4), word], true],
  "a word that A writes later": [[word, e.fill(A, 64, 4)], true],
  "a word that A writes later, for a stream that B already follows": [
    [{ ...word, stream: C }, e.mark(C, 1n), e.waitFor(B, 1n), e.fill(A, 64, 4)],
    true,
  ],
  "a word that A writes later, for a stream whose event B then waits for": [
    [{ ...word, stream: C }, e.mark(C, 1n), e.fill(A, 64, 4), e.waitFor(B, 1n)],
    true,
  ],
  "a word that a third stream writes": [[e.fill(C, 64, 4), word], false],
};

for (const [name, [between, expected]] of Object.entries(BETWEEN)) {
  Deno.test(`two streams are ${expected ? "" : "not "}ordered by ${name}`, () => {
    assert.equal(isOrdered([...streams(), onA, ...between, onB]), expected);
  });
}

Deno.test("work on the legacy stream orders blocking streams only", () => {
  const between = [onA, e.fill(e.LEGACY, 0, 4), onB];
  assert.equal(isOrdered([...streams({ blocking: 1 }), ...between]), true);
  assert.equal(isOrdered([...streams({ blocking: 1 }), onA, onB]), false);
  assert.equal(isOrdered([...streams(), ...between]), false);
});

Deno.test("a wait for a blocking stream does not wait for the legacy stream's later work", () => {
  const events = [e.stream(A, { blocking: 1 }), e.stream(B), e.fill(e.LEGACY, 0, 4, FIRST)];
  assert.equal(isOrdered([...events, { op: "syncStream", stream: A }, onB]), false);
  assert.equal(isOrdered([...events, e.fill(A, 0, 4), { op: "syncStream", stream: A }, onB]), true);
});

Deno.test("order passes along a chain of thousands of streams, and not around it", () => {
  const chain = Array.from({ length: 5000 }, (_, index) => BigInt(0x10000 + 0x100 * index))
    .flatMap((it) => [e.stream(it), e.waitFor(it, 1n), e.fill(it, 0, 4), e.mark(it, 1n)]);
  assert.equal(
    isOrdered([...streams(), onA, e.mark(A, 1n), ...chain, e.waitFor(B, 1n), onB]),
    true,
  );
  assert.equal(
    isOrdered([...streams(), onA, e.mark(C, 1n), ...chain, e.waitFor(B, 1n), onB]),
    false,
  );
});

/** Runs a graph of fills twice, and tells for each fill which of the earlier ones precede it. */
function graphOrder(edges, disabled = []) {
  const nodes = edges.map((after, index) => (
    { op: "graphNode", graph: 1n, index, origin: 0n, after, work: e.fill(0n, 0, 4) }
  ));
  const off = disabled.map((index) => ({ op: "enableNode", graph: 1n, index, enabled: 0 }));
  const launch = { op: "launchGraph", graph: 1n, stream: A };
  const [points, seen] = [[], []];
  const events = [e.segment(0, 4096), ...streams(), ...nodes, ...off, launch, launch];
  e.run(events, ({ point }, ordering) => {
    if (!point) return;
    seen.push(points.map((it) => ordering.precedes(it, point) ? "x" : "-").join(""));
    points.push(point);
  });
  return { seen, sequences: new Set(points.map((it) => it.stream)).size };
}

Deno.test("a graph's nodes are ordered by its edges alone, and all precede its next run", () => {
  assert.deepEqual(
    graphOrder([[], [0], [0], [1, 2]]).seen,
    ["", "x", "x-", "xxx", "xxxx", "xxxxx", "xxxxx-", "xxxxxxx"],
  );
  assert.deepEqual(graphOrder([[], []]).seen, ["", "-", "xx", "xx-"]);
});

Deno.test("a disabled node passes the order on", () => {
  assert.deepEqual(graphOrder([[], [], [0], [2]], [2]).seen.slice(0, 3), ["", "-", "x-"]);
});

Deno.test("a graph that forks and joins again and again needs two sequences", () => {
  const edges = Array.from(
    { length: 80 },
    (_, at) => at < 2 ? [] : [at - at % 2 - 2, at - at % 2 - 1],
  );
  assert.equal(graphOrder(edges).sequences, 2);
});

Deno.test("a dependent launch may start beside the kernel just ahead of it, and no other", () => {
  const dependent = { ...e.launch(A, 0), attributes: [6, 1, 0, 0] };
  const producers = (events) => {
    let count;
    e.run([...streams(), ...events], (_, ordering) => count = ordering.producers.length);
    return count;
  };
  assert.equal(producers([e.launch(A, 0), dependent]), 1);
  assert.equal(producers([e.launch(A, 0), { ...dependent, attributes: [6, 0, 0, 0] }]), 0);
  assert.equal(producers([e.launch(A, 0), e.fill(A, 0, 4), dependent]), 0);
  assert.equal(producers([e.launch(A, 0), { op: "syncContext", id: 1 }, dependent]), 0);
  assert.equal(producers([e.launch(B, 0), dependent]), 0);
});
