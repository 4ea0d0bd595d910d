/** Learns which nodes in the bodies of conditional nodes ran. Only a device can tell. */
import type { Pass } from "../../engine/mod.ts";
import type { Work } from "../../model/mod.ts";

/** By the event of a graph's launch: the indexes of the nodes that ran. */
export type NodesRun = Record<number, number[]>;

export const BRANCHES_PASS: Pass<undefined, NodesRun> = {
  name: "branches",
  start() {
    const run = new Map<number, Set<number>>();
    return {
      wantsReferences: false,
      launch: (_, execute) => execute(),
      ignores({ number }, node): boolean {
        if (node !== null) run.set(number, (run.get(number) ?? new Set()).add(node));
        return false;
      },
      answer: () => Object.fromEntries(run.entries().map(([event, nodes]) => [event, [...nodes]])),
    };
  },
};

/** A launch that the pass did not reach may have run any of its nodes. */
export function mayHaveRun({ event, node }: Work, nodesRun: NodesRun): boolean {
  return !node?.isInBody || (nodesRun[event.number]?.includes(node.index) ?? true);
}
