/** The first sign, in one rank's events, that it failed. */
import type { RecordedProcess, Trace } from "../trace/mod.ts";
import type { Failure } from "./first_failure.ts";
import type { Survey } from "./survey.ts";

/** `firstTimes` has the time at which each failing status was first returned. */
export function failureOf(
  trace: Trace,
  process: RecordedProcess,
  survey: Survey,
  firstTimes: Map<number, number>,
): Failure | null {
  const { recording, pid, incarnation } = process;
  const { host, startedAt, end } = recording.manifest;
  const { deviceError, exitCode, endTime } = survey;
  const rank = survey.process?.rank ?? -1;
  if (rank < 0) return null;
  const failure = (kind: Failure["kind"], code: number | null, time: number): Failure | null => {
    const at = new Date(Date.parse(startedAt) + time / 1e6).toJSON();
    return at ? { rank, host, pid, kind, code, at } : null;
  };
  if (deviceError) {
    return failure("device-error", deviceError.status, firstTimes.get(deviceError.status)!);
  }
  if (exitCode !== undefined) return exitCode ? failure("exit-code", exitCode, endTime) : null;
  // `exec`, a recording that was cut short and a successful `_exit` leave no exit event either.
  const wasReplaced = trace.processes.some((other) =>
    other.recording === recording && other.pid === pid && other.incarnation > incarnation
  );
  if (wasReplaced || survey.damage || !end?.status) return null;
  return failure("no-exit", null, endTime);
}
