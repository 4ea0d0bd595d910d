/**
 * The `--poison` check: a readback that is stable when fresh memory holds zeros, and changes when it
 * holds a pattern. Bisection finds the allocation, and one more pass finds who first reads it.
 */
import { callFacts, type LaunchFacts } from "../model/mod.ts";
import { type Chunk, EventReader } from "../trace/mod.ts";
import { addFinding } from "./ledger.ts";
import { isSelected } from "./options.ts";
import { type PassResult, whyItEnded, type Workers } from "./workers.ts";

/** Not a number, or -1; then large and finite, since `max` and comparisons swallow the first. */
const PATTERNS = [0xff, 0x5a];
const END = Number.MAX_SAFE_INTEGER;
/** Each takes a dozen replays to find. */
const MAX_FINDINGS = 8;

type Filled = PassResult<"fill">;

/** `excused` are the readbacks that differ from run to run anyway. */
export async function findUninitializedReads(
  workers: Workers,
  chunk: Chunk,
  excused: Set<number>,
): Promise<void> {
  const { problems } = workers.task.ledger;
  const exempt: number[] = [];
  const fill = (pattern: number, to: number, until = END): Promise<Filled> =>
    workers.run("fill", { filling: { pattern, to, exempt }, until });
  let zeros: Filled[] | undefined;

  for (const pattern of PATTERNS) {
    for (;;) {
      const filled = await fill(pattern, END);
      if (filled.ending.kind === "stopped") {
        return void problems.push(`--poison did not finish: ${whyItEnded(filled.ending)}`);
      }
      const changed = (filled.seen?.divergences ?? []).map((it) => it.event).filter((event) =>
        !excused.has(event)
      );
      const hasFailed = filled.ending.kind !== "done";
      if (changed.length === 0 && !hasFailed) break;

      zeros ??= [await fill(0, 0), await fill(0, 0)];
      const failed = zeros.find(({ ending }) => ending.kind !== "done");
      if (failed) {
        return void problems.push(
          `--poison cannot replay with fresh memory zeroed: ${whyItEnded(failed.ending)}`,
        );
      }
      const [first, second] = zeros;
      const differs = (it: Filled, event: number): boolean =>
        digestOf(it, event) !== digestOf(first, event);
      const readback = changed.sort((a, b) => a - b).find((event) =>
        !differs(second, event) && differs(filled, event)
      );
      if (readback === undefined && !hasFailed) break;

      const until = readback ?? END;
      const shows = (it: Filled): boolean =>
        it.ending.kind !== "done" || readback !== undefined && differs(it, readback);
      const candidates = (filled.answer?.allocations ?? []).filter(({ event }) => event < until);
      const culprit = await bisect(
        candidates,
        async (to) => shows(await fill(pattern, to, until)),
      );
      // Bisection always ends somewhere, even when the change was chance.
      const isCause = culprit &&
        shows(await fill(pattern, culprit.event + 1, until));
      const blamed = isCause &&
        await workers.run("blame", { filling: { pattern, to: culprit.event, exempt }, until });
      if (!blamed || !blamed.answer) {
        // A result that also changes under the same pattern says nothing about the fill.
        const again = await fill(pattern, END, until);
        const isSteady = readback === undefined
          ? shows(again)
          : digestOf(again, readback) === digestOf(filled, readback);
        const what = readback === undefined
          ? "the replay fails"
          : `the readback at event ${readback} changes`;
        if (isSteady) {
          problems.push(
            `${what} when fresh memory is filled with a pattern, and no one launch could be blamed`,
          );
        }
        if (isSteady || readback === undefined) return;
        excused.add(readback);
        continue;
      }
      const finding = {
        ...blamed.answer,
        other: readback === undefined ? undefined : factsAt(chunk, readback),
      };
      if (isSelected(workers.task.checks, finding)) addFinding(workers.task.ledger, finding);
      if (exempt.push(culprit!.stack) === MAX_FINDINGS) {
        return void problems.push(
          `--poison stopped after ${MAX_FINDINGS} findings: there may be more`,
        );
      }
    }
  }
}

/** A result in host memory that the device wrote in place has no digest, only a verdict. */
function digestOf({ answer, seen }: Filled, event: number): string {
  return answer?.digests[event] ?? String(seen?.divergences.some((it) => it.event === event));
}

/** The allocation that makes the change show, when those before the event `to` get the pattern. */
async function bisect<T extends { event: number }>(
  allocations: T[],
  shows: (to: number) => Promise<boolean>,
): Promise<T | undefined> {
  let [low, high] = [0, allocations.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (await shows(allocations[middle].event + 1)) high = middle;
    else low = middle + 1;
  }
  return allocations[low];
}

function factsAt(chunk: Chunk, number: number): LaunchFacts<number> | undefined {
  using reader = new EventReader(chunk, (header) => header.number === number);
  const event = reader.next();
  return event && "stream" in event ? callFacts(event, null) : undefined;
}
