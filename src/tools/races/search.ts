/** One reading of the work stream, for all the kinds of suspect. */
import type { ToolContext } from "../../engine/mod.ts";
import { mayHaveRun, type NodesRun } from "./branches_pass.ts";
import { CaptureSetUp } from "./capture_set_up.ts";
import { EscapeFinder } from "./escapes.ts";
import { ReuseFinder } from "./reuse.ts";
import { Signals } from "./signals.ts";
import { UnorderedFinder } from "./unordered.ts";
import { usesOf } from "./uses.ts";

/** What replays have shown about a program's work and its order, which no call tells. */
export interface Learned {
  /** Launches that are given host memory, and write no flag there. */
  silentSites: Set<string>;
  /** By the site of a kernel that spins on a flag: the sites of the work that shares the flag. */
  awaitedSites: Map<string, Set<string>>;
  nodesRun: NodesRun;
}

export interface Found {
  signals: Signals;
  reuses: ReuseFinder;
  unordered: UnorderedFinder;
  escapes: EscapeFinder;
}

export async function search(context: ToolContext, learned: Learned): Promise<Found> {
  const signals = new Signals(learned.silentSites);
  const { awaitedWords, stacks } = context.requirements;
  const setUp = new CaptureSetUp(stacks);
  const unordered = new UnorderedFinder(signals, setUp, awaitedWords, learned.awaitedSites);
  const [reuses, escapes] = [new ReuseFinder(signals), new EscapeFinder()];
  await context.scan((work, ordering) => {
    const uses = mayHaveRun(work, learned.nodesRun) ? usesOf(work) : [];
    // This comes first, since it may add to the order.
    unordered.visit(work, uses, ordering!);
    reuses.visit(work, uses, ordering!);
    escapes.visit(work, uses, ordering!);
    signals.visit(work, ordering!);
    setUp.visit(work);
  }, { needsOrder: true });
  return { signals, reuses, unordered, escapes };
}
