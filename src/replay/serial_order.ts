/** The order in which a graph's nodes are replayed on one stream. */
import type { Graph } from "../model/mod.ts";

/**
 * Indexes, in the recorded order, except that what follows a wait for a word is put off for as long
 * as it can be: the write that it waits for may be in a branch beside it.
 */
export function serialOrder({ nodes }: Graph): Iterable<number> {
  if (!nodes.some(({ work }) => work.op === "waitValue")) return nodes.keys();
  const waitsBefore: number[] = [];
  for (const { work, after } of nodes) {
    const earlier = after.reduce((most, index) => Math.max(most, waitsBefore[index]), 0);
    waitsBefore.push(earlier + Number(work.op === "waitValue"));
  }
  return [...nodes.keys()].sort((a, b) => waitsBefore[a] - waitsBefore[b]);
}
