/** Gives findings their stacks and their context, for a report. */
import {
  annotationsAt,
  type BlockFacts,
  type Finding,
  type LaunchFacts,
  type Stacks,
} from "../model/mod.ts";
import type { Chunk } from "../trace/mod.ts";

export function resolveLaunch<T extends LaunchFacts<number>>(
  launch: T,
  stacks: Stacks,
): Omit<T, "launchedAt"> & LaunchFacts {
  return { ...launch, launchedAt: stacks.resolve(launch.launchedAt) };
}

function resolveBlock(
  block: BlockFacts<number> | undefined,
  stacks: Stacks,
): BlockFacts | undefined {
  if (!block) return undefined;
  const freedAt = block.freedAt === undefined ? undefined : stacks.resolve(block.freedAt);
  return { ...block, allocatedAt: stacks.resolve(block.allocatedAt), freedAt };
}

/** In the order of their events, since the first is the likeliest cause of the rest. */
export function resolveFindings(
  findings: Finding<number>[],
  stacks: Stacks,
  chunk: Chunk,
): Finding[] {
  const annotations = annotationsAt(chunk, new Set(findings.map((finding) => finding.event)));
  return findings.toSorted((a, b) => a.event - b.event).map((finding) => ({
    ...resolveLaunch(finding, stacks),
    ...annotations.get(finding.event),
    block: resolveBlock(finding.block, stacks),
    neighbour: resolveBlock(finding.neighbour, stacks),
    other: finding.other && resolveLaunch(finding.other, stacks),
  }));
}
