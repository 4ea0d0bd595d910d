/** Finds work that lacks an order, work that escapes a capture, and pinned sources changed in flight. */
import type { Tool } from "../../engine/mod.ts";
import { BRANCHES_PASS } from "./branches_pass.ts";
import { Concurrency } from "./concurrency.ts";
import { ESCAPED_CAPTURE, STREAM_RACE } from "./kinds.ts";
import { HOST_OVERWRITE, Overwrites, reportOverwrites } from "./overwrites.ts";
import { PROBE_PASS } from "./probe_pass.ts";
import { reportRaces } from "./stream_races.ts";
import { ACCESS_PASS } from "./trials/access_pass.ts";

const races: Tool<{ races?: boolean }> = {
  name: "races",
  subject: "operation",
  looksFor: { what: "races", flag: "--races", offFlag: "--no-races" },
  kinds: [STREAM_RACE, ESCAPED_CAPTURE, HOST_OVERWRITE],
  passes: [BRANCHES_PASS, PROBE_PASS, ACCESS_PASS],
  flags: [{
    usage: "--races",
    help: "find missing waits, work that escapes a capture, and pinned sources changed in flight",
    isRepeated: true,
  }],
  isOn: (flags) => flags.races === true,

  async check(context): Promise<void> {
    const overwrites = new Overwrites(context.requirements.changedSources);
    const concurrency = new Concurrency();
    await context.scan((work, ordering) => {
      overwrites.visit(work);
      concurrency.visit(work, ordering!);
    }, { needsOrder: true });
    if (concurrency.isFound) await reportRaces(context);
    const replayed = await context.replayed();
    context.coverage.checked = context.requirements.workCount;
    await reportOverwrites(context, replayed, overwrites.found);
  },
};

export default races;
