/** The `--races` check: blocks that are reused too soon, and pinned sources that change in flight. */
import { blockFacts, callFacts, type Finding, type Survey } from "../model/mod.ts";
import type { RegionLog } from "../regions/mod.ts";
import { type Chunk, EventReader, OPERATION_IDS } from "../trace/mod.ts";
import { addFinding } from "./ledger.ts";
import { isSelected } from "./options.ts";
import { type Reuse, unorderedReuses, type Use } from "./reuse.ts";
import { whyItEnded, type Workers } from "./workers.ts";

export async function findRaces(
  workers: Workers,
  chunk: Chunk,
  survey: Survey,
  regions: RegionLog,
): Promise<void> {
  const { checks } = workers.task;
  const reuses = unorderedReuses(chunk, regions).filter(({ earlier }) =>
    isSelected(checks, earlier.facts())
  );
  const findings = [
    ...await confirmed(workers, reuses),
    ...overwrites(chunk, survey).filter((it) => isSelected(checks, it)),
  ];
  for (const finding of findings) addFinding(workers.task.ledger, finding);
}

/** Keeps the races in which both kernels really follow their words. */
async function confirmed(workers: Workers, reuses: Reuse[]): Promise<Finding<number>[]> {
  // A followed word costs a restart, so the later use is asked about only where it can matter.
  const real = await whereFollowed(
    workers,
    await whereFollowed(workers, reuses, "earlier"),
    "later",
  );
  const firsts = Map.groupBy(real, ({ earlier }) => earlier.site).values().map(([first]) => first);
  const byBlock = Map.groupBy(firsts, ({ earlier }) => earlier.block);
  return [...byBlock.values()].map((group) => {
    const { earlier, later, count } = group.findLast((it) => it.later === group[0].later)!;
    const [block, neighbour] = [blockFacts(earlier.block), {
      ...blockFacts(later.block),
      freedAt: undefined,
    }];
    return {
      kind: "stream-race",
      count,
      ...earlier.facts(),
      argument: earlier.argument,
      block,
      neighbour,
      other: later.facts(),
    };
  });
}

async function whereFollowed(
  workers: Workers,
  reuses: Reuse[],
  which: "earlier" | "later",
): Promise<Reuse[]> {
  const sites = [...Map.groupBy(reuses, (reuse) => reuse[which].site).values()];
  const samples = sites.flatMap((
    group,
  ) => [...new Set<Use>([group[0][which], group.at(-1)!.last[which]])]);
  const asked = samples.filter((use) => use.word);
  if (asked.length === 0) return reuses;
  const { ending, answer = [] } = await workers.run("follow", {
    words: asked.map((use) => use.word!),
  });
  if (ending.kind !== "done") {
    workers.task.ledger.problems.push(
      `a possible race could not be confirmed: ${whyItEnded(ending)}`,
    );
  }
  const followed = new Set(asked.filter((_, index) => answer[index]).map((use) => use.site));
  return reuses.filter((reuse) => !reuse[which].word || followed.has(reuse[which].site));
}

/** Capture saw these happen, so there is nothing to confirm. */
function overwrites(chunk: Chunk, { changedSources }: Survey): Finding<number>[] {
  if (changedSources.size === 0) return [];
  const findings: Finding<number>[] = [];
  using reader = new EventReader(chunk, ({ operation }) => operation === OPERATION_IDS.upload);
  for (const event of reader) {
    if (event.op !== "upload" || !changedSources.has(event.ticket)) continue;
    const block = { address: event.host, bytes: event.content.bytes, allocatedAt: 0 };
    findings.push({ kind: "host-overwrite", count: 1, ...callFacts(event, null), block });
  }
  return findings;
}
