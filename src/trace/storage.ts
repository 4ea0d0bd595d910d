/** Damage outside the events: to a recording's packs and sidecars. */
import { sidecarDamage } from "./inventory.ts";
import { Payloads } from "./payloads.ts";
import type { RecordedProcess } from "./trace.ts";

/** What shows without reading the packs' pieces, which are tested when they are used. */
export function storageProblems(processes: RecordedProcess[], withSidecars = true): string[] {
  const byRecording = Map.groupBy(processes, ({ recording }) => recording);
  return [...byRecording].flatMap(([recording, own]) => {
    using payloads = new Payloads(recording);
    const pids = withSidecars ? own.map(({ pid }) => pid) : [];
    return [...payloads.damage, ...sidecarDamage(recording, pids)]
      .filter((damage) => !recording.repair?.losses.includes(damage))
      .map((damage) => `the trace is damaged: ${damage}`);
  });
}
