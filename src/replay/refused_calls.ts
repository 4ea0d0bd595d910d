/**
 * Capture writes a call that ends something before it makes the call, since another thread may be
 * handed the same address at once. If the driver then refuses, a second event says so.
 */
import type { Survey } from "../model/mod.ts";
import { type Chunk, type Event, EventReader, OPERATION_IDS } from "../trace/mod.ts";

const WRITTEN_FIRST: Event["op"][] = [
  "free",
  "unmap",
  "releasePhysical",
  "unloadModule",
  "destroyStream",
  "destroyEvent",
  "destroyGraph",
  "hostCall",
];

/** The status that each such first event turned out to have, by its number. */
export function refusedCalls(chunk: Chunk, survey: Survey): Map<number, number> {
  const refused = new Map<number, number>();
  if (Object.keys(survey.failedCalls).length === 0) return refused;
  const operations = new Set<number>(WRITTEN_FIRST.map((op) => OPERATION_IDS[op]));
  const lastOfThread = new Map<number, Event>();
  using reader = new EventReader(chunk, (header) => operations.has(header.operation));
  for (const event of reader) {
    const last = lastOfThread.get(event.thread);
    if (event.status !== 0 && last?.status === 0 && last.call === event.call) {
      refused.set(last.number, event.status);
    }
    lastOfThread.set(event.thread, event);
  }
  return refused;
}
