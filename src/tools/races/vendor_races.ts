/** Races between a vendor's own kernels, which no wait in the user's program could end. */
import { kernelNames } from "../../../ffi/bridge.ts";
import { selectsAll, type ToolContext } from "../../engine/mod.ts";
import { isSameSourceCall, isVendors } from "../../model/mod.ts";
import type { Confirmed } from "./confirm.ts";

/**
 * Gives a note for each dependent launch of a vendor's that does not wait for the vendor's kernel
 * ahead of it, within one call from the program. Returns the other races.
 */
export function withoutVendorRaces(context: ToolContext, races: Confirmed[]): Confirmed[] {
  if (!selectsAll(context.checks)) return races;
  const { stacks } = context.requirements;
  const noted = new Set<string | null>();
  return races.filter(({ suspect: { earlier, later, relation } }) => {
    const [producer, { symbol, event, launchedAt }] = [earlier.facts(), later.facts()];
    const isWithinLibrary = relation === "dependent" &&
      [earlier, later].every((use) => use.kernel && isVendors(use.kernel)) &&
      isSameSourceCall(stacks.resolve(producer.launchedAt), stacks.resolve(launchedAt));
    if (isWithinLibrary && !noted.has(symbol)) {
      noted.add(symbol);
      context.note(
        `a library has a race of its own: kernel \`${
          kernelNames(symbol!).short
        }\` uses the memory of the kernel ahead ` +
          `of it before it waits. If results there are wrong now and then, update the library. ` +
          `--races --event ${event} reports it as a finding`,
        launchedAt,
      );
    }
    return !isWithinLibrary;
  });
}
