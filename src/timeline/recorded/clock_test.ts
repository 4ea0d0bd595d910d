import assert from "node:assert/strict";
import fc from "fast-check";
import { ClockMapping, type Interval } from "./clock.ts";

const SECOND = 1e9;
const RUNS = { seed: 20261225, numRuns: 100, endOnFailure: true };

/** One piece of work after another for up to a minute, on the host's clock. */
const programs = fc.array(
  fc.record({ gap: fc.nat(SECOND), length: fc.nat(5e6), latency: fc.nat(20e3) }),
  { minLength: 1, maxLength: 60 },
).map((steps) => {
  let time = SECOND;
  return steps.map(({ gap, length, latency }): Interval => {
    const start = time += gap;
    return { start, end: time += length, launchedAt: start - latency };
  });
});

/** Samples are 50 ms apart. `bias` is a mistake that they all share. */
function mapped(truth: Interval[], onDevice: (host: number) => number, bias = 0): Interval[] {
  const samples = Array.from({ length: truth.at(-1)!.end / 50e6 + 20 }, (_, index) => {
    // One in seven was interrupted, and says so.
    const error = index % 7 === 3 ? 2e6 : 1e3;
    return {
      device: onDevice(index * 50e6),
      host: index * 50e6 + bias + error * (-1) ** index,
      error,
    };
  });
  const intervals = truth.map((it) => ({
    ...it,
    start: onDevice(it.start),
    end: onDevice(it.end),
  }));
  using mapping = new ClockMapping(samples);
  for (const each of intervals) mapping.observe(each);
  for (const each of intervals) mapping.map(each);
  return intervals;
}

Deno.test("drift is corrected to within the samples' error", () => {
  const drifts = fc.integer({ min: -500, max: 500 });
  fc.assert(
    fc.property(programs, drifts, fc.integer(), (truth, partsPerMillion, offset) => {
      const found = mapped(
        truth,
        (host) => Math.round(offset + host * (1 + partsPerMillion / 1e6)),
      );
      found.forEach(({ start, end }, index) => {
        assert(Math.abs(start - truth[index].start) <= 2100, `start of ${index}`);
        assert(Math.abs(end - truth[index].end) <= 2100, `end of ${index}`);
      });
    }),
    RUNS,
  );
});

Deno.test("a clock that is behind starts no work before its launch, and keeps lengths and order", () => {
  fc.assert(
    fc.property(programs, fc.nat(3e6), (truth, behind) => {
      const found = mapped(truth, (host) => host, -behind);
      found.forEach(({ start, end, launchedAt }, index) => {
        const length = truth[index].end - truth[index].start;
        assert(start >= launchedAt && start >= (found[index - 1]?.end ?? 0));
        assert(Math.abs(end - start - length) <= 2 + length * 0.0011);
      });
    }),
    RUNS,
  );
});

Deno.test("a wall clock that is stepped moves no work", () => {
  const truth = [2, 4].map((at) => ({ start: at * SECOND, end: at * SECOND + 1e6, launchedAt: 0 }));
  for (const step of [3600 * SECOND, -0.6 * SECOND]) {
    const found = mapped(truth, (host) => host + (host > 3 * SECOND ? step : 0));
    found.forEach(({ start }, index) => assert(Math.abs(start - truth[index].start) <= 2100));
  }
});
