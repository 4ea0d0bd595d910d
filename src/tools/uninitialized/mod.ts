/** Finds results that depend on memory that nothing wrote. */
import type { Reason, Tool } from "../../engine/mod.ts";
import { BLAME_PASS, UNINITIALIZED_READ } from "./blame_pass.ts";
import { FILL_PASS } from "./fill_pass.ts";
import { ordinaryBlocksOfCaptures } from "./filling.ts";
import { FOLLOW_PASS } from "./follow_pass.ts";
import { sampledWork } from "./samples.ts";
import { firstFillAsks, NONDETERMINISTIC, Search } from "./search.ts";

const uninitialized: Tool<{ poison?: boolean }> = {
  name: "uninitialized",
  subject: "readback",
  looksFor: { what: "uninitialized reads", flag: "--poison", offFlag: "--no-poison" },
  kinds: [UNINITIALIZED_READ],
  passes: [FILL_PASS, BLAME_PASS, FOLLOW_PASS],
  replays: 2,
  flags: [{
    usage: "--poison",
    help: "find results that depend on memory that nothing wrote",
    isRepeated: true,
  }],
  isOn: (flags) => flags.poison === true,

  async check(context): Promise<void> {
    const { coverage } = context;
    const [duringCaptures, samples] = await Promise.all([
      ordinaryBlocksOfCaptures(context),
      sampledWork(context),
    ]);
    await using firstFill = context.workers.runEarly(FILL_PASS, firstFillAsks(duringCaptures));
    const replayed = await context.replayed();
    if (!replayed.reachedEnd) return coverage.skip(CUT_SHORT, 0);
    await new Search(context, replayed, duringCaptures, samples).run(firstFill);
    const { nondeterministic } = replayed.readbacks.counts;
    if (nondeterministic > 0) coverage.skip(NONDETERMINISTIC, nondeterministic);
  },
};

const CUT_SHORT: Reason = {
  id: "cut-short",
  cause: "limit",
  text: () => "--poison did not run, as the replay did not reach the end",
};

export default uninitialized;
