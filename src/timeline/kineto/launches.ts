/** Joins work to the calls that launched it. */
import { endOf } from "../recording.ts";
import type { Call, Profile, ReportedWork } from "./profile.ts";

/** Finds the calls that may have launched a piece of work. */
export function launchFinder({ calls }: Profile): (work: ReportedWork) => Call[] {
  const byCorrelation = Map.groupBy(calls, (call) => call.correlation);
  let byOperator: Map<number | undefined, Call[]> | undefined;
  return ({ correlation, operator }) => {
    if (correlation !== undefined) return byCorrelation.get(correlation) ?? [];
    if (operator === undefined) return [];
    byOperator ??= Map.groupBy(calls, (call) => call.operator);
    return byOperator.get(operator) ?? [];
  };
}

/** A runtime's call and the driver's call inside it share their id, and are one launch. */
export function outermost(calls: Call[]): Call | undefined {
  const holds = (outer: Call, { thread, start }: Call): boolean =>
    thread === outer.thread && outer.start <= start && start <= endOf(outer);
  return calls.find((outer) => calls.every((call) => call === outer || holds(outer, call)));
}
