/** Takes a process's suspects from the first search to their findings. */
import { isSelected, type Reason, type ToolContext } from "../../engine/mod.ts";
import { BRANCHES_PASS } from "./branches_pass.ts";
import { confirm, type Verdicts } from "./confirm.ts";
import { escapeFindings, raceFindings } from "./findings.ts";
import { UNCHECKED } from "./kinds.ts";
import { reportReuses, silentAmong } from "./reuse_findings.ts";
import { type Found, type Learned, search } from "./search.ts";
import type { Suspect, SuspectGroup } from "./suspects.ts";
import { Inquiry } from "./trials/inquiry.ts";
import { withoutVendorRaces } from "./vendor_races.ts";

export async function reportRaces(context: ToolContext): Promise<void> {
  const learned: Learned = { silentSites: new Set(), awaitedSites: new Map(), nodesRun: {} };
  let found = await search(context, learned);
  await context.replayed();
  if (context.requirements.hasConditionals && hasSuspects(found)) {
    learned.nodesRun = (await context.workers.run(BRANCHES_PASS, undefined)).answer ?? {};
    found = await search(context, learned);
  }
  if (mayHavePolled(found)) {
    learned.silentSites = await silentAmong(context, found.signals.launches);
    if (learned.silentSites.size > 0) found = await search(context, learned);
  }
  const tried = groupsOf(context, found).filter((it) => !whyUntried(it, found));
  const verdicts = await confirm(tried, new Inquiry(context.workers));
  const { escapes } = found;
  if (verdicts.waiting.length > 0) {
    for (const { earlier, later } of verdicts.waiting) {
      const { awaitedSites } = learned;
      awaitedSites.set(later.site, new Set(awaitedSites.get(later.site)).add(earlier.site));
    }
    found = await search(context, learned);
  }

  await reportReuses(context, found.reuses);
  countUnchecked(context, found, verdicts);
  const escaped = escapeFindings(verdicts.confirmed, escapes);
  const escapedEvents = new Set(escaped.map(({ event }) => event));
  const races = verdicts.confirmed.filter(({ group, suspect }) =>
    found.unordered.suspects.groups.has(group.key) &&
    !escapedEvents.has(suspect.earlier.facts().event) &&
    !escapedEvents.has(suspect.later.facts().event)
  );
  const { stacks } = context.requirements;
  [...escaped, ...raceFindings(withoutVendorRaces(context, races), stacks)].forEach(context.report);
}

function hasSuspects({ reuses, unordered, escapes }: Found): boolean {
  return reuses.found.size + unordered.suspects.groups.size + escapes.suspects.groups.size > 0;
}

function mayHavePolled({ reuses, unordered }: Found): boolean {
  return reuses.found.values().some((it) => it.mayHavePolled) ||
    unordered.suspects.groups.values().some((it) => it.excuse === "signal-to-host");
}

/** With only the samples whose blamed work the user has selected. */
function groupsOf({ checks }: ToolContext, { unordered, escapes }: Found): SuspectGroup[] {
  const isWanted = ({ earlier, later, relation }: Suspect): boolean =>
    isSelected(checks, (relation === "release" || relation === "escape" ? earlier : later).facts());
  return [...unordered.suspects.groups.values(), ...escapes.suspects.groups.values()]
    .map((group) => ({ ...group, samples: group.samples.filter(isWanted) }))
    .filter(({ samples }) => samples.length > 0);
}

function whyUntried({ excuse, samples }: SuspectGroup, { unordered }: Found): Reason | undefined {
  if (excuse) return UNCHECKED[excuse];
  const isInPool = samples.some(({ earlier, later }) =>
    [earlier, later].some((use) => !use.exact && unordered.looksLikePool(use.block))
  );
  return isInPool ? UNCHECKED["undeclared-pool"] : undefined;
}

function countUnchecked(context: ToolContext, found: Found, { unchecked }: Verdicts): void {
  const { coverage, requirements: { stacks } } = context;
  const untried = groupsOf(context, found).map((group) => ({
    group,
    reason: whyUntried(group, found),
  }));
  for (const { group: { count, samples: [{ later }] }, reason } of [...untried, ...unchecked]) {
    if (reason) coverage.skip(reason, count, stacks.resolve(later.facts().launchedAt));
  }
  if (found.unordered.crowded > 0) coverage.skip(UNCHECKED.crowded, found.unordered.crowded);
}
