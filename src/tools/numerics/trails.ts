/** What the tracing pass tells of the way from the work to blame to a result. */
import { type BlockFacts, blockFacts, type LaunchFacts } from "../../model/mod.ts";
import type { Examined } from "./examination.ts";
import type { Blame } from "./judgement.ts";
import type { Bad, Maker } from "./spread.ts";

/** Of a long chain, so many links at each end are kept. */
const KEPT_LINKS = 12;

/** Work that left values in a block that are not finite. */
export interface Link
  extends
    Pick<Maker, "facts" | "position" | "isRestore" | "isCollective">,
    Pick<Bad, "counts" | "isFromArgument"> {
  block: BlockFacts<number>;
  examined?: Examined;
}

export interface Trail extends Pick<Blame, "isPastScaler"> {
  /** From the work to blame to the result. */
  links: Link[];
  /** How many were left out of their middle. */
  omitted: number;
  /** What took the result to the host, if anything did. */
  copy?: LaunchFacts<number>;
}

export function trailOf(
  { chain, isPastScaler }: Blame,
  copy: Trail["copy"],
  examinationOf: (bad: Bad, place: number) => Examined | undefined,
): Trail {
  const omitted = Math.max(chain.length - 2 * KEPT_LINKS, 0);
  const links = chain.toSpliced(KEPT_LINKS, omitted).map((bad, place): Link => {
    const { facts, position, isRestore, isCollective } = bad.maker;
    return {
      facts,
      position,
      isRestore,
      isCollective,
      block: blockFacts(bad.block),
      counts: bad.counts,
      isFromArgument: bad.isFromArgument,
      examined: examinationOf(bad, place),
    };
  });
  return { links, omitted, copy, isPastScaler };
}
