/** Moves work from the hardware queue that was reported to the stream that it was launched on. */
import { entry, only } from "../collections.ts";
import type { Lane, RowId, Thread } from "../recording.ts";
import type { Call, Profile, ReportedWork } from "./profile.ts";

/** Host and device records spell one kernel differently. */
function canonicalName(name: string): string {
  return name.replace(/^void /, "").replace(/( \[clone \.kd\]|\.kd)$/, "").replace(/\s+/g, "");
}

export function repairStreams(
  recording: Profile,
  launchesOf: (work: ReportedWork) => Call[],
): void {
  const ofThread = new Map<Thread, Set<bigint>>();
  const ofName = new Map<string, Set<bigint>>();
  for (const { thread, kernel, stream } of recording.calls) {
    if (stream === undefined) continue;
    entry(ofThread, thread, () => new Set()).add(stream);
    if (kernel) entry(ofName, canonicalName(kernel), () => new Set()).add(stream);
  }
  if (ofThread.size === 0) return;
  const sharers = Map.groupBy(recording.work, (work) => work.correlation);

  function evidence(work: ReportedWork) {
    const launches = launchesOf(work);
    const streams = launches.flatMap(({ stream }) => stream ?? []);
    const isAlone = work.correlation !== undefined && sharers.get(work.correlation)!.length === 1;
    if (isAlone && launches.length === 1) return { by: "correlation", stream: streams[0] } as const;

    const thread = only(launches.map((call) => call.thread));
    const threadStream = thread && only(ofThread.get(thread));
    if (threadStream !== undefined) return { by: "thread", stream: threadStream } as const;

    // A namesake elsewhere must not overrule the calls that could have launched this one.
    const named = only(ofName.get(canonicalName(work.name)));
    const fits = named !== undefined && (streams.length === 0 || streams.includes(named));
    return { by: "name", stream: fits ? named : undefined } as const;
  }

  const devices = new Map<bigint, Set<RowId>>();
  for (const work of recording.work) {
    const { by, stream } = evidence(work);
    // Each device has a null stream of its own; any other stream is on one device.
    if (by === "correlation" && stream) {
      entry(devices, stream, () => new Set()).add(work.lane.device);
    }
  }
  for (const work of recording.work) {
    const { by, stream } = evidence(work);
    if (stream === undefined || stream === work.lane.stream) continue;
    if (devices.get(stream)?.has(work.lane.device) === false) continue;
    work.repair = { reported: work.lane, by };
    work.lane = recording.lane(work.lane.device, stream);
    recording.repairs.streams++;
  }
}

/**
 * Viewers cut row ids to 32 bits, and number streams from 1, so other streams get a small, free
 * number. Returns the streams that the input gave no row.
 */
export function giveRows(recording: Profile): Lane[] {
  const used = new Set(recording.work.map((work) => work.lane));
  const lanes = recording.lanes();
  const taken = new Set(lanes.map((lane) => Number(lane.row ?? lane.stream)));
  const fresh = lanes.filter((lane) => lane.row === undefined && used.has(lane));
  let free = 1;
  for (const lane of fresh) {
    while (taken.has(free)) free++;
    lane.row = 0n < lane.stream && lane.stream < 2n ** 31n ? Number(lane.stream) : free++;
  }
  return fresh;
}
