/** The first sign, in one rank's events, that it failed. */
import type { RecordedProcess, Trace } from "../trace/mod.ts";
import type { Totals } from "./census.ts";
import type { Failure } from "./first_failure.ts";

/** `isCut` says that the events end before the process did. */
export function failureOf(
  trace: Trace,
  process: RecordedProcess,
  totals: Totals,
  isCut: boolean,
): Failure | null {
  const { recording, pid, incarnation } = process;
  const { host, startedAt, end } = recording.manifest;
  const { deviceError, exitCode, endTime } = totals;
  const rank = totals.process?.rank ?? -1;
  if (rank < 0) return null;
  const failure = (kind: Failure["kind"], code: number | null, time: number): Failure | null => {
    const at = new Date(Date.parse(startedAt) + time / 1e6).toJSON();
    return at ? { rank, host, pid, kind, code, at } : null;
  };
  if (deviceError) {
    return failure("device-error", deviceError.status, totals.deviceErrorTime);
  }
  if (exitCode !== undefined) return exitCode ? failure("exit-code", exitCode, endTime) : null;
  // `exec`, a closed window, a cut and a successful `_exit` leave no exit event either.
  const wasReplaced = trace.processes.some((other) =>
    other.recording === recording && other.pid === pid && other.incarnation > incarnation
  );
  const goesOn = isCut || totals.count("closeWindow") > 0;
  if (wasReplaced || goesOn || !end || end.status <= 0) return null;
  return failure("no-exit", null, endTime);
}
