/** Races between a vendor's own kernels, which no wait in the user's program could end. */
import { kernelNames } from "../../../ffi/bridge.ts";
import { selectsAll, type ToolContext } from "../../engine/mod.ts";
import { isInVendorLibrary, isSameSourceCall, type Stacks } from "../../model/mod.ts";
import type { Confirmed } from "./confirm.ts";
import type { Suspect } from "./suspects.ts";

/** Gives a note for each vendor's kernel that has such a race, and returns the other races. */
export function withoutVendorRaces(context: ToolContext, races: Confirmed[]): Confirmed[] {
  if (!selectsAll(context.checks)) return races;
  const own = races.filter(({ suspect }) => isWithinLibrary(suspect, context.requirements.stacks));
  const launches = own.map(({ suspect }) => suspect.later.facts());
  for (const [symbol, [{ event, launchedAt }]] of Map.groupBy(launches, (it) => it.symbol!)) {
    const { short } = kernelNames(symbol);
    context.note(
      `a library has a race of its own: kernel \`${short}\` uses the memory of the kernel ahead ` +
        "of it before it waits. If results there are wrong now and then, update the library. " +
        `--races --event ${event} reports it as a finding`,
      launchedAt,
    );
  }
  return races.filter((it) => !own.includes(it));
}

/** Whether one call from the program made a vendor's dependent launch and its producer. */
function isWithinLibrary({ earlier, later, relation }: Suspect, stacks: Stacks): boolean {
  const [first, second] = [earlier, later].map((use) => stacks.resolve(use.facts().launchedAt));
  return relation === "dependent" && isSameSourceCall(first, second) &&
    [earlier, later].every(({ kernel }) => kernel && isInVendorLibrary(kernel));
}
