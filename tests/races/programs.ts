/** Replays the cases of tests/programs/races, and sums up their reports. */
import { programCommand, record } from "../support/gtrace.ts";

export async function replayed(name, flags = []) {
  using run = await record(await programCommand("races/cases", name.split(" "), "races/kernels"));
  return await run.replay(["--races", ...flags]);
}

const nameOf = (launch) => launch.kernel ?? launch.call.replace(/Async|_v2/g, "");
export const summary = (it) =>
  `${it.kind}: ${nameOf(it)} ${it.access}, ${nameOf(it.other)} ${it.other_access}`;
export const reasons = ({ coverage }) => coverage.races.skipped.map((it) => it.reason);
