// Counts a trace's launches by kernel and by the line that made them.
//
//   scripts/deno run --allow-read examples/launches_by_line.ts TRACE
import { type Chunk, EventReader, openTrace, Stacks } from "../mod.ts";

const trace = openTrace(Deno.args[0] ?? "gtrace-latest");
const problems = [...trace.problems, ...trace.losses];
const counts = new Map<string, number>();

function countLaunches(chunk: Chunk): void {
  // The ids of kernels and of stacks mean something only within their chunk.
  const [names, stacks] = [new Map<number, string>(), new Stacks()];
  const launches = new Map<string, number>();
  using events = new EventReader(chunk);
  for (const event of events) {
    if (event.op === "kernel") names.set(event.id, event.name);
    else if (event.op === "frame" || event.op === "frameSource") stacks.add(event);
    else if (event.op === "launch" && event.status === 0) {
      const key = `${event.kernel} ${event.stack}`;
      launches.set(key, (launches.get(key) ?? 0) + 1);
    }
  }
  if (events.damage) problems.push(events.damage);

  // Only now: a native frame's source line comes after the first call that has it.
  for (const [key, count] of launches) {
    const [kernel, stack] = key.split(" ").map(Number);
    const [frame] = stacks.resolve(stack);
    const label = `${names.get(kernel)} at ${frame ? `${frame.file}:${frame.line}` : "?"}`;
    counts.set(label, (counts.get(label) ?? 0) + count);
  }
}

for (const process of trace.processes) process.chunks.forEach(countLaunches);
for (const [label, count] of [...counts].sort((a, b) => b[1] - a[1])) {
  console.log(`${count} ${label}`);
}
for (const problem of problems) console.warn(`incomplete: ${problem}`);
