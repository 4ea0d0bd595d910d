/**
 * Converts a generated Kineto file, and compares time and memory with Python's `json.load`.
 *
 *     deno run -A bench/timeline.ts [MEGABYTES] [--no-python]
 *
 * Python needs several times the file's size in memory. `python3` also does the measuring.
 */
import { join } from "node:path";
import { writeAll } from "../src/support/terminal.ts";

const ROOT = join(import.meta.dirname!, "..");
const MEASURE = `
import resource, subprocess, sys, time
start = time.time()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{time.time() - start:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss // 1024} MiB")`;

/** One launch and the host events around it, laid out as Kineto writes them. */
function launch(id: number): string {
  const ts = (4203669603187 + id * 20.001).toFixed(3);
  const slice = (cat: string, name: string, pid: number, tid: number, args: string) =>
    `  {\n    "ph": "X", "cat": "${cat}", "name": "${name}", "pid": ${pid}, "tid": ${tid},\n` +
    `    "ts": ${ts}, "dur": 7.125,\n    "args": {\n      "External id": ${id}, ${args}\n    }\n  },\n`;
  const flow = (ph: string, pid: number, tid: number) =>
    `  {\n    "ph": "${ph}", "id": ${id}, "pid": ${pid}, "tid": ${tid}, "ts": ${ts},\n` +
    `    "cat": "ac2g", "name": "ac2g"\n  },\n`;
  const shapes = `"Input type": ["float", "float"], "Input Dims": [[64, 1024], [1024, 1024]]`;
  const kernel = `void at::native::elementwise_kernel<${id % 50}, ${
    "at::native::Op, ".repeat(10)
  }>`;
  const placement =
    `"device": 0, "context": 1, "stream": 7, "grid": [864, 1, 1], "block": [256, 1, 1]`;
  return slice("cpu_op", "aten::addmm", 99, 99, shapes).repeat(6) +
    slice("cuda_runtime", "cudaLaunchKernel", 99, 99, `"cbid": 211, "correlation": ${id}`) +
    slice("kernel", kernel, 0, 7, `"correlation": ${id}, ${placement}`) +
    flow("s", 99, 99) + flow("f", 0, 7);
}

function generate(path: string, bytes: number): number {
  using file = Deno.createSync(path);
  const write = (text: string) => writeAll(file, new TextEncoder().encode(text));
  write(`{\n"traceEvents": [\n`);
  let launches = 0;
  while (file.statSync().size < bytes) {
    write(Array.from({ length: 500 }, () => launch(++launches)).join(""));
  }
  write(`  {"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 0}\n]\n}\n`);
  return launches;
}

function measure(what: string, command: string[]): void {
  const { success, stdout } = new Deno.Command("python3", { args: ["-c", MEASURE, ...command] })
    .outputSync();
  console.log(`${what.padEnd(10)} ${success ? new TextDecoder().decode(stdout).trim() : "failed"}`);
}

const megabytes = Number(Deno.args.find((each) => /^\d+$/.test(each)) ?? 200);
const folder = Deno.makeTempDirSync({ prefix: "gtrace-bench-" });
try {
  const input = join(folder, "in.json");
  console.log(`${megabytes} MB, ${generate(input, megabytes * 1e6)} kernels`);
  const timeline = [Deno.execPath(), "run", "-A", join(ROOT, "main.ts"), "timeline", input];
  measure("summary", timeline);
  measure("to .json", [...timeline, "-o", join(folder, "out.json")]);
  if (!Deno.args.includes("--no-python")) {
    measure("json.load", [
      "python3",
      "-c",
      "import json, sys; json.load(open(sys.argv[1]))",
      input,
    ]);
  }
} finally {
  Deno.removeSync(folder, { recursive: true });
}
