/**
 * Looks for a result that is stable when fresh memory holds zeros, and changes when it holds a pattern.
 * Bisection finds the allocation, and one more pass finds the work that first reads it. A result that
 * is not stable is a suspect if the pattern makes it NaN, or is seen to reach it from a sampled block.
 */
import {
  type EarlyRun,
  failure,
  type Outcome,
  type Reason,
  type Replayed,
  type ToolContext,
  whyItEnded,
} from "../../engine/mod.ts";
import {
  callFacts,
  type Finding,
  isCalledByLibrary,
  isSameSourceCall,
  type LaunchFacts,
  type SourceFrame,
  sourceSpanOf,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { counted } from "../../support/format.ts";
import { type Chunk, type Event, EventReader } from "../../trace/mod.ts";
import { BehindNoise } from "./behind_noise.ts";
import { BLAME_PASS, UNINITIALIZED_READ } from "./blame_pass.ts";
import { FILL_PASS, type FillAnswer, type FillAsks, type Result } from "./fill_pass.ts";
import type { Filling } from "./filling.ts";
import { plainCopyOf } from "./plain_copies.ts";
import { PATTERNS } from "./summary.ts";

const [NONE, END] = [-1, Number.MAX_SAFE_INTEGER];
/** Each takes a dozen replays to find. */
const MAX_FINDINGS = 8;
const CONFIRMATIONS = 3;
/** With more, following them costs more than a fill does. */
const FEW_SAMPLES = 2000;

/** One replay with fresh memory filled. */
interface Filled extends Omit<FillAnswer, "results"> {
  pattern: number;
  ending: Outcome["ending"];
  results: Map<string, Result>;
  /** The events whose results differ from the recording. */
  diverged: Set<number>;
}

/** A pass could not do its job, so the search ends. */
class SearchFailed extends Error {}

export const NONDETERMINISTIC: Reason = {
  id: "nondeterministic",
  cause: "limit",
  text: (count) =>
    `--poison checked ${
      counted(count, "nondeterministic readback")
    } only in part: for NaNs, and in each line's first runs`,
};

const SIDECAR_BLOCKS: Reason = {
  id: "sidecar-blocks",
  cause: "limit",
  text: () =>
    "--poison did not fill the sidecars' blocks that may have held data when they were declared",
};

const DEPENDS_ON_FINDING: Reason = {
  id: "depends-on-finding",
  cause: "limit",
  text: (count) => `--poison left out ${counted(count, "result")} that a finding changes`,
};

/** The fill that every search begins with. It needs nothing from the main pass. */
export function firstFillAsks(duringCaptures: number[]): FillAsks {
  return { filling: { pattern: PATTERNS[0], to: END, exempt: [], duringCaptures }, until: END };
}

export class Search {
  /** The stacks of the allocations that have been blamed. */
  readonly #exempt: number[] = [];
  /** The keys of the results that need no further look. */
  readonly #settled = new Set<string>();
  #zeroed: Filled | undefined;
  #zeroedAgain: Filled | undefined;
  readonly #behindNoise: BehindNoise;

  constructor(
    private readonly context: ToolContext,
    private readonly replayed: Replayed,
    private readonly duringCaptures: number[],
    private readonly samples: number[],
  ) {
    const isExplained = async (event: number): Promise<boolean> =>
      (await replayed.dependentsOf(this.#earlierReads(), readbackAt(context.chunk, event))).size >
        0;
    this.#behindNoise = new BehindNoise(
      context,
      replayed,
      { exempt: this.#exempt, duringCaptures },
      isExplained,
    );
  }

  async run(firstFill: EarlyRun<FillAnswer>): Promise<void> {
    const { coverage } = this.context;
    const early = await firstFill.result();
    let first = early && filledBy(PATTERNS[0], early);
    try {
      while (await this.#round(first ?? await this.#fill(PATTERNS[0]))) {
        first = undefined;
        if (this.#exempt.length < MAX_FINDINGS) continue;
        throw new SearchFailed(
          `--poison stopped after ${MAX_FINDINGS} findings: there may be more`,
        );
      }
    } catch (error) {
      if (!(error instanceof SearchFailed)) throw error;
      coverage.skip(failure("unfinished", error.message));
    }
  }

  /** Returns whether it has blamed an allocation, which later rounds leave out. */
  async #round(first: Filled): Promise<boolean> {
    const { readbacks } = this.replayed;
    const runs = [first];
    const isNoisy = this.#isNoisy(runs[0]);
    const sampled = isNoisy ? await this.#behindNoise.sample(PATTERNS[1], this.samples) : undefined;
    if (sampled?.needsFill ?? true) runs.push(await this.#fill(PATTERNS[1]));
    const changed = this.#changedIn(runs);
    if (this.#exempt.length === 0 && runs[0].declaredWithData > 0) this.#skip(SIDECAR_BLOCKS, 0);
    this.context.coverage.checked = runs[0].results.values()
      .filter(({ key, event }) => !this.#settled.has(key) && !readbacks.unstable.has(event))
      .toArray().length;

    for (const result of await this.#withoutPlainCopies(await this.#withoutDependents(changed))) {
      const zeroed = this.#zeroed ??= await this.#fillWithZeros();
      const again = this.#zeroedAgain ??= await this.#fillWithZeros();
      const differs = (run: Filled): boolean =>
        run.results.get(result.key)?.digest !== zeroed.results.get(result.key)?.digest;
      const run = runs.find((it) => it.results.has(result.key) && differs(it));
      const isCaused = run && !differs(again) && await this.#repeats(run, result);
      if (isCaused && await this.#blame(run, result, differs)) return true;
      this.#settled.add(result.key);
      if (run) this.#skip(NONDETERMINISTIC, 1);
    }
    const finding = sampled?.finding ?? await this.#behindNaN(runs[0]);
    if (finding) return this.#report(finding);
    const failed = runs.find(({ ending }) => ending.kind !== "done");
    if (!failed) return false;
    this.#zeroed ??= await this.#fillWithZeros();
    return await this.#blame(failed, undefined, () => false);
  }

  /** Whether following sampled blocks takes the place of the second fill, which then would see little. */
  #isNoisy({ results, ending }: Filled): boolean {
    const { size } = this.replayed.readbacks.unstable;
    const areAllReadbacks = results.values().every(({ isReadback }) => isReadback);
    return size > 0 && ending.kind === "done" && areAllReadbacks &&
      (this.samples.length <= FEW_SAMPLES || 2 * size >= results.size);
  }

  /** A NaN goes through any sum, in whatever order that is taken. */
  async #behindNaN(run: Filled): Promise<Finding<number> | undefined> {
    const withNaN = [...run.results.values()].filter(({ key, event, hasNaN }) =>
      hasNaN && this.replayed.readbacks.unstable.has(event) && !this.#settled.has(key)
    );
    if (withNaN.length === 0) return undefined;
    // The program may read NaNs of its own, such as the norm in a step that a scaler skips.
    const zeroed = await this.#fill(0, { to: NONE, until: withNaN.at(-1)!.event });
    const result = withNaN.find(({ key }) => zeroed.results.get(key)?.hasNaN === false);
    if (!result) return undefined;
    const showsUpTo = async (to: number): Promise<boolean> =>
      (await this.#fill(run.pattern, { to, until: result.event })).results.get(result.key)
        ?.hasNaN ?? true;
    const cause = await bisect(run.allocations.filter((id) => id < result.event), showsUpTo);
    return cause === undefined
      ? undefined
      : await this.#behindNoise.confirm(run.pattern, cause, result.event);
  }

  /** Later rounds leave out the allocations from its block's stack. */
  #report(finding: Finding<number>): true {
    this.context.report(finding);
    this.#exempt.push(finding.block!.allocatedAt);
    return true;
  }

  /** The recording has no digest of host memory, so there the two patterns are compared. */
  #changedIn(runs: Filled[]): Result[] {
    const all = new Map(runs.flatMap((run) => [...run.results]));
    const hasChanged = ({ key, event, isReadback }: Result): boolean => {
      if (this.#settled.has(key)) return false;
      if (!isReadback) {
        return new Set(runs.flatMap((it) => it.results.get(key)?.digest ?? [])).size > 1;
      }
      return !this.replayed.readbacks.unstable.has(event) &&
        runs.some((it) => it.diverged.has(event));
    };
    return [...all.values()].filter(hasChanged).sort((a, b) => a.event - b.event);
  }

  /** A read past a block or of a freed one meets unwritten bytes too, and has been reported. */
  async #withoutDependents(changed: Result[]): Promise<Result[]> {
    const dependents = await this.replayed.dependentsOf(this.#earlierReads(), changed);
    for (const { key } of dependents) this.#settled.add(key);
    if (dependents.size > 0) this.#skip(DEPENDS_ON_FINDING, dependents.size);
    return changed.filter((result) => !dependents.has(result));
  }

  /** The reader in a race, or in a graph that lacks its writer, may be the finding's other work. */
  #earlierReads(): Finding<number>[] {
    return this.replayed.findings.filter(({ kind, access, otherAccess }) =>
      kind !== UNINITIALIZED_READ.name && (access !== "write" || otherAccess === "read")
    );
  }

  async #withoutPlainCopies(changed: Result[]): Promise<Result[]> {
    if (changed.length === 0) return [];
    const summarize = changed.map(({ key }) => key);
    const marked = [...new Set(changed.flatMap(({ blockId }) => blockId ?? []))];
    const zeroed = this.#zeroed = await this.#fillWithZeros(summarize);
    const filled = await this.#fill(PATTERNS[1], { summarize, marked });
    const { stacks } = this.context.requirements;
    const copied = new Set<number>();
    const rest = changed.filter(({ key, event, stack, block }) => {
      const [before, after] = [zeroed, filled].map((run) => run.results.get(key)?.summary);
      const [at, allocatedAt] = [stacks.resolve(stack), stacks.resolve(block?.stack ?? 0)];
      const what = before && after && plainCopyOf({
        zeroed: before,
        filled: after,
        block,
        isAllocatedBySameCall: isSameSourceCall(at, allocatedAt),
        isReadByLibrary: isCalledByLibrary(at),
        isMeantToBeWritten: filled.results.get(key)!.givenAt?.some((it) =>
          !isSameSourceCall(stacks.resolve(it), allocatedAt)
        ) ?? false,
      });
      if (!what) return true;
      const text = (count: number): string =>
        `--poison passed over ${
          counted(count, "readback")
        } of unwritten bytes that look like ${what}`;
      this.#skip({ id: "plain-copy", cause: "limit", text }, 1, at);
      this.#settled.add(key);
      copied.add(event);
      return false;
    });
    this.replayed.readbacks.explain(({ event }) => copied.has(event));
    return rest;
  }

  /** With no result, it is the replay that fails. Returns whether an allocation was blamed. */
  async #blame(
    run: Filled,
    result: Result | undefined,
    differs: (run: Filled) => boolean,
  ): Promise<boolean> {
    const { pattern } = run;
    const until = result?.event ?? END;
    const showsUpTo = async (to: number): Promise<boolean> => {
      const tried = await this.#fill(pattern, { to, until });
      return tried.ending.kind !== "done" || differs(tried);
    };
    const cause = await bisect(run.allocations.filter((id) => id < until), showsUpTo);
    // Bisection always ends somewhere, even when the change was chance.
    if (cause !== undefined && await showsUpTo(cause)) {
      const filling = {
        pattern,
        to: cause,
        exempt: this.#exempt,
        duringCaptures: this.duringCaptures,
      };
      const { answer } = await this.context.workers.run(BLAME_PASS, { filling, until });
      if (answer) {
        const other = result?.isReadback ? factsAt(this.context.chunk, result.event) : undefined;
        return this.#report({ ...answer, other });
      }
    }
    // A kernel that is nondeterministic now and then can get this far by chance.
    for (let turn = 0; turn < CONFIRMATIONS; turn++) {
      if (!await this.#repeats(run, result)) return false;
      if (result && !await this.#repeats(this.#zeroed!, result)) return false;
    }
    if (!result && this.#earlierReads().length > 0) {
      this.#skip({
        ...DEPENDS_ON_FINDING,
        text: () => "--poison stopped at a fault that a finding may cause",
      }, 1);
      return false;
    }
    const what = result ? `the result at event ${result.event} changes` : "the replay fails";
    throw new SearchFailed(
      `${what} when fresh memory is filled with a pattern, and no one launch could be blamed`,
    );
  }

  /** Whether another replay with the same fill gives the same result, or with none, fails too. */
  async #repeats({ pattern, results }: Filled, result: Result | undefined): Promise<boolean> {
    const again = await this.#fill(pattern, { until: result?.event });
    return result
      ? again.results.get(result.key)?.digest === results.get(result.key)?.digest
      : again.ending.kind !== "done";
  }

  #skip(reason: Reason, count: number, at?: SourceFrame[]): void {
    const { coverage } = this.context;
    coverage.checked = Math.max(coverage.checked - count, 0);
    coverage.skip(reason, count, at);
  }

  async #fillWithZeros(summarize?: string[]): Promise<Filled> {
    const run = await this.#fill(0, { to: NONE, summarize });
    if (run.ending.kind === "done") return run;
    throw new SearchFailed(
      `--poison cannot replay with fresh memory zeroed: ${whyItEnded(run.ending)}`,
    );
  }

  async #fill(
    pattern: number,
    asks: Partial<Pick<Filling, "to" | "marked"> & Omit<FillAsks, "filling">> = {},
  ): Promise<Filled> {
    const { to = END, until = END, marked, summarize } = asks;
    const filling = {
      pattern,
      to,
      marked,
      exempt: this.#exempt,
      duringCaptures: this.duringCaptures,
    };
    const outcome = await this.context.workers.run(FILL_PASS, { filling, until, summarize });
    if (outcome.ending.kind === "stopped" && to === END) {
      throw new SearchFailed(`--poison did not finish: ${whyItEnded(outcome.ending)}`);
    }
    return filledBy(pattern, outcome);
  }
}

function filledBy(pattern: number, { ending, seen, answer }: Outcome<FillAnswer>): Filled {
  return {
    pattern,
    ending,
    results: new Map(answer?.results.map((result) => [result.key, result])),
    diverged: new Set(seen?.divergences.map(({ event }) => event)),
    allocations: answer?.allocations ?? [],
    declaredWithData: answer?.declaredWithData ?? 0,
  };
}

/** The allocation that makes the change show, when those up to `to` get the pattern. */
async function bisect(
  allocations: number[],
  showsUpTo: (to: number) => Promise<boolean>,
): Promise<number | undefined> {
  let [low, high] = [0, allocations.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (await showsUpTo(allocations[middle])) high = middle;
    else low = middle + 1;
  }
  return allocations[low];
}

function eventAt(chunk: Chunk, number: number): Event | undefined {
  using reader = new EventReader(chunk, (header) => header.number === number);
  return reader.next();
}

function factsAt(chunk: Chunk, number: number): LaunchFacts<number> | undefined {
  const event = eventAt(chunk, number);
  return event && "stream" in event ? callFacts(event, null) : undefined;
}

function readbackAt(chunk: Chunk, number: number): (Range & { event: number })[] {
  const event = eventAt(chunk, number);
  return event?.op === "readback" ? [{ ...sourceSpanOf(event), event: number }] : [];
}
