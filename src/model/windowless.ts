/** Processes that launched kernels while no window was open, and so left no events. */
import { counted } from "../support/format.ts";
import type { Manifest } from "../trace/mod.ts";

type End = Pick<NonNullable<Manifest["end"]>, "status" | "windowless">;

export function windowlessProcesses(end: End | null): { text: string; hasFailed: boolean }[] {
  return (end?.windowless ?? []).map(({ pid, launches, code }) => {
    // Without a call to `exit`, only the whole program's status is known.
    const hasFailed = (code ?? end!.status) !== 0;
    const fate = !hasFailed
      ? ""
      : code
      ? `, and it exited with ${code}`
      : ", and it may have failed";
    const text = `process ${pid} is not in the trace: no window opened in its ${
      counted(launches, "launch")
    }${fate}`;
    return { text, hasFailed };
  });
}
