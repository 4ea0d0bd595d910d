/**
 * Fuzzes the parsers in turn, until each has had its seconds of CPU time. After `scripts/build`:
 *
 *     scripts/deno run -A tests/fuzz/run.ts FOLDER [--seconds N] [--only NAME]… [--trace TRACE]…
 *
 * An input that fails or is slow is kept in FOLDER. After a crash or a hang, it is the newest
 * `input` there. Once the fault is mended, keep it as a test.
 *
 * @module
 */
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { FIXTURE } from "../support/fixture.ts";
import { Fuzzer } from "./fuzzer.ts";
import { TARGETS } from "./targets.ts";

const TURN_SECONDS = 3;
const SLOW_SECONDS = 2;

const { values: flags, positionals: [folder] } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "600" },
    only: { type: "string", multiple: true, default: Object.keys(TARGETS) },
    trace: { type: "string", multiple: true, default: [] },
  },
});
const faults = new Set<string>();

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** Returns the seconds that it took. */
async function tryOne(name: string, fuzzer: Fuzzer): Promise<number> {
  const start = cpuSeconds();
  const error = await fuzzer.step().catch((error: Error) => error);
  const seconds = cpuSeconds() - start;
  const report = error?.stack ?? (seconds > SLOW_SECONDS ? `${name}: slow` : undefined);
  const kind = report?.split("\n", 2).join().replace(/\d+/g, "");
  if (kind && !faults.has(kind)) {
    faults.add(kind);
    const kept = `${fuzzer.inputPath}-${crypto.randomUUID().slice(0, 8)}`;
    Deno.copyFileSync(fuzzer.inputPath, kept);
    console.error(`FAULT ${kept}\n${report}`);
  }
  return seconds;
}

const runs = [];
for (const name of flags.only) {
  const own = join(folder, name.replaceAll(" ", "_"));
  Deno.mkdirSync(own, { recursive: true });
  const fuzzer = await Fuzzer.start(TARGETS[name], [FIXTURE, ...flags.trace], own, Date.now());
  runs.push({ name, fuzzer, seconds: 0 });
}
for (let due = 0; due < Number(flags.seconds);) {
  due += TURN_SECONDS;
  for (const run of runs) {
    while (run.seconds < due) run.seconds += await tryOne(run.name, run.fuzzer);
  }
  const rows = runs.map(({ name, fuzzer: { inputs, outcomes }, seconds }) =>
    `${name}: ${seconds.toFixed(0)} s, ${inputs} inputs, ${outcomes.size} outcomes\n`
  );
  Deno.writeTextFileSync(join(folder, "totals"), rows.join(""));
}
console.log(Deno.readTextFileSync(join(folder, "totals")) + `${faults.size} faults`);
Deno.exitCode = faults.size > 0 ? 1 : 0;
