/** Tests how tests/gpu/run.py judges, with a gtrace that says what each case tells it to. */

import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

const GPU = join(import.meta.dirname!, "../gpu");
const OVERRUN = join(GPU, "bugs/write_past_end.py");

const scratch = Deno.makeTempDirSync({ prefix: "gtrace-runner-" });
Deno.test.afterAll(() => Deno.removeSync(scratch, { recursive: true }));

const cleanReport = {
  findings: [],
  launches: { total: 100, guarded: 95 },
  readbacks: { equal: 4, nondeterministic: 0, diverged: 0 },
  unsupported: {},
};
const finding = {
  kind: "out-of-bounds",
  side: "after",
  kernel: "fill_0d1",
  block: { bytes: 4000 },
  launched_at: [{ file: "jit.py", line: 1 }, { file: OVERRUN, line: 7 }],
};

const reporting = (changes = {}, status = 0) => ({
  status,
  report: { ...cleanReport, ...changes },
});
const finds = (...findings: object[]) => ({ replay: reporting({ findings }, 1) });

function cleanCase(script = {}, fields = {}) {
  const env = { SCRIPT: JSON.stringify({ replay: reporting(), ...script }) };
  return { program: OVERRUN, env, ...fields };
}

function bugCase(script: object = finds(finding), fields = {}) {
  const expected = { kind: "out-of-bounds", kernel: "fill", side: "after", block_bytes: 4000 };
  return cleanCase(script, { flags: ["--guard-blocks"], ...expected, ...fields });
}

async function run(cases: object, args: string[] = [], env: Record<string, string> = {}) {
  const suite = Deno.makeTempDirSync({ dir: scratch });
  Deno.writeTextFileSync(join(suite, "cases.json"), JSON.stringify(cases));
  const places = ["--suite", suite, "--logs", join(suite, "logs")];
  const { code, stdout, stderr } = await new Deno.Command("python3", {
    args: [join(GPU, "run.py"), "--gtrace", join(GPU, "fake_gtrace.py"), ...places, ...args],
    env,
  }).output();
  const text = new TextDecoder().decode(stdout) + new TextDecoder().decode(stderr);
  return {
    code,
    text,
    logs: join(suite, "logs"),
    row: (name: string) => text.split("\n").find((line) => line.startsWith(`${name} `)) ?? text,
    log: (name: string) => Deno.readTextFileSync(join(suite, "logs/cases", name, "1/log.txt")),
  };
}

Deno.test("cases that keep the rules pass", async () => {
  const excused = { readbacks: { equal: 0, nondeterministic: 4, diverged: 0 } };
  const fault = { ...finding, kind: "device-fault" };
  const { code, text, row, logs } = await run({
    bug: bugCase(finds(finding, finding)),
    fault: bugCase({ record: { status: 1 }, ...finds(fault) }, { kind: "device-fault" }),
    tidy: cleanCase({ plain: reporting({ launches: { total: 100, guarded: 0 } }) }),
    excused: cleanCase({ replay: reporting(excused) }, { nondeterministic: true }),
    half: cleanCase({ replay: reporting({ launches: { total: 2, guarded: 1 } }) }, {
      min_guarded: 0.5,
    }),
    refused: cleanCase({ replay: { ...reporting({}, 3), output: "no segment" } }, {
      status: 3,
      says: "no segment",
    }),
  });
  assert.equal(code, 0, text);
  assert.match(row("bug"), /pass +out-of-bounds fill_0d1 +95\/100 +4\/0\/0 +[\d.]+\/-\/[\d.]+$/);
  assert.match(text, /\n6 passed, 0 failed\n$/);
  assert.deepEqual(readdirSync(join(logs, "cases/tidy/1")).sort(), [
    "checked.json",
    "log.txt",
    "plain.json",
  ]);
  assert.ok(existsSync(join(logs, "logs.tar.gz")));
});

Deno.test("each broken rule fails its case, with the reason", async () => {
  const wrong = (changes: object) => bugCase(finds({ ...finding, ...changes }));
  const checked = (changes: object) => cleanCase({ checked: reporting(changes) });
  const readbacks = (changes: object) => ({ readbacks: { ...cleanReport.readbacks, ...changes } });
  const empty = { launches: { total: 0, guarded: 0 }, ...readbacks({ equal: 0 }) };
  const noGuiltyLine = "checked: launched_at lacks the guilty line";
  const broken: [object, string][] = [
    [bugCase({}), "checked: status 0, not 1, no finding"],
    [wrong({ kind: "use-after-free" }), "checked: kind use-after-free, not out-of-bounds"],
    [wrong({ side: "before" }), "checked: side before, not after"],
    [wrong({ block: { bytes: 4096 } }), "checked: block bytes 4096, not 4000"],
    [wrong({ kernel: "copy" }), "checked: kernel is not fill"],
    [wrong({ launched_at: [{ file: OVERRUN, line: 8 }] }), noGuiltyLine],
    [wrong({ launched_at: [{ file: "other.py", line: 7 }] }), noGuiltyLine],
    [bugCase(finds(finding, { ...finding, kernel: "refill" })), "checked: also blames refill"],
    [bugCase({}, { kind: "device-fault" }), "record: status 0, but the program should fail"],
    [cleanCase({ record: { status: 3 } }), "record: status 3, not 0"],
    [cleanCase({ plain: reporting({}, 3) }), "plain: status 3, not 0"],
    [cleanCase({ plain: {} }), "plain: no report"],
    [cleanCase({ plain: { report: {} } }), "plain: malformed report: KeyError('findings')"],
    [checked({ findings: [finding] }), "checked: false out-of-bounds"],
    [checked({ unsupported: { cuArrayCreate: 1 } }), "checked: unsupported cuArrayCreate"],
    [checked(readbacks({ diverged: 2 })), "checked: 2 diverged"],
    [checked(readbacks({ nondeterministic: 2 })), "checked: 2 nondeterministic"],
    [checked({ launches: { total: 100, guarded: 94 } }), "checked: under 95% guarded"],
    [checked(empty), "checked: nothing was replayed"],
    [cleanCase({}, { status: 3, says: "gap" }), "plain: status 0, not 3, does not say 'gap'"],
  ];
  const { code, text, row } = await run(Object.fromEntries(broken.map(([c], i) => [`c${i}`, c])));
  assert.equal(code, 1);
  broken.forEach(([, why], i) => assert.equal(row(`c${i}`).split(/ {2,}/).at(-1), why));
  assert.ok(text.endsWith(`\n0 passed, ${broken.length} failed\n`));
});

Deno.test("--without drops what it names, and says so", async () => {
  const { code, text, row, log } = await run({
    stackless: bugCase(finds({ ...finding, launched_at: [] })),
    race: bugCase({}, { kind: "stream-race", flags: ["--races"] }),
    tidy: cleanCase({}, { replay_flags: ["--no-regions"] }),
  }, ["--without", "--races,launched_at"]);
  assert.equal(code, 0, text);
  assert.match(row("race"), /skip .*needs --races$/);
  assert.match(log("tidy"), /trace --guard-blocks --regions-strict --poison --no-regions --report/);
  assert.match(log("tidy"), /trace --no-regions --report/);
  assert.match(text, /NOT TESTED: --races, launched_at\n2 passed, 0 failed, 1 skipped\n$/);
});

Deno.test("--no-placement adds a replay, and --plain-only takes one away", async () => {
  const script = { moved: reporting({}, 3), checked: reporting({}, 3) };
  const cases = { moves: cleanCase(script), stays: cleanCase(script, { stores_pointers: true }) };
  const { row, text } = await run(cases, ["--no-placement", "--plain-only"]);
  assert.match(row("moves"), /FAIL .* {2}moved: status 3, not 0$/);
  assert.match(row("stays"), /pass/);
  assert.match(text, /NOT TESTED: the checked replay/);
});

Deno.test("--nan is added to clean cases whose results are finite", async () => {
  const cases = { finite: cleanCase(), odd: cleanCase({}, { makes_nan: true }), bug: bugCase() };
  const { log } = await run(cases, ["--nan"]);
  assert.deepEqual(Object.keys(cases).filter((name) => log(name).includes(" --nan ")), ["finite"]);
});

Deno.test("--deep records the clean cases with the flags that change a program", async () => {
  const tidy = cleanCase({}, { record_flags: ["--watch-host"] });
  const { log } = await run({ tidy, bug: bugCase() }, ["--deep"]);
  assert.match(log("tidy"), /trace --watch-host --quarantine -- /);
  assert.match(log("tidy"), /replay \S+ --guard-blocks .* --in-kernel /);
  assert.match(log("bug"), /trace -- /);
});

Deno.test("cases are chosen by group and pattern, and each repeat keeps a trace", async () => {
  const cases = { bug: bugCase(), one: cleanCase(), other: cleanCase() };
  const kept = join(scratch, "kept");
  Deno.mkdirSync(join(kept, "one"), { recursive: true });
  const { row } = await run(cases, ["bugs", "--repeat", "2", "on?", "--keep", kept]);
  assert.match(row("one"), /pass 2\/2/);
  assert.deepEqual(readdirSync(kept).sort(), ["bug", "bug-2", "one", "one-2", "one.2"]);
});

Deno.test("an unknown case or field is refused", async () => {
  const unknown = await run({ one: cleanCase() }, ["one", "two"]);
  assert.equal(unknown.code, 2);
  assert.match(unknown.text, /no case matches 'two'/);
  const misspelt = await run({ one: cleanCase({}, { kernal: "fill" }) });
  assert.equal(misspelt.code, 2);
  assert.match(misspelt.text, /kernal/);
});

Deno.test("a step that hangs fails, and the deadline leaves the rest unfinished", async () => {
  const hangs = cleanCase({ record: { sleep: 600 } }, { slow: true });
  const timed = await run({ hangs }, ["--timeout", "0.5"]);
  assert.match(timed.row("hangs"), /FAIL .*record: timed out after 0.5 s$/);

  const late = await run({ waits: cleanCase(), hangs }, ["--deadline", "1", "--jobs", "1"]);
  assert.equal(late.code, 1);
  assert.match(late.text, /\n0 passed, 0 failed, 2 unfinished\n$/);
});

Deno.test("the output stays short when every case fails loudly", async () => {
  const loud = cleanCase({ record: { status: 1, output: `${"noise\n".repeat(3000)}last words` } });
  const cases = Array.from({ length: 45 }, (_, i) => [`a_case_with_a_long_name_${i}`, loud]);
  const { text } = await run(Object.fromEntries(cases));
  assert.ok(text.length <= 10_000, `${text.length} characters`);
  assert.match(text, /last words\n--- \d+ more steps failed/);
  assert.match(text, /\n0 passed, 45 failed\n$/);
});

Deno.test("kit programs share one cubin, and a failed build fails its case", async () => {
  const tools = Deno.makeTempDirSync({ dir: scratch });
  const compiler = `#!/bin/sh\necho "$*" >> ${tools}/calls\ncase "$*" in *broken*) exit 1; esac\n`;
  for (const name of ["nvcc", "g++"]) {
    Deno.writeTextFileSync(join(tools, name), compiler, { mode: 0o755 });
  }
  Deno.writeTextFileSync(join(tools, "libcuda.so.1"), "");
  const kit = (program: string) =>
    cleanCase({}, { program, kit: true, kernels: "k.cu", args: ["7"] });
  const env = { PATH: `${tools}:${Deno.env.get("PATH")}`, LD_LIBRARY_PATH: tools };
  const { row, log } = await run({ good: kit("good.cpp"), bad: kit("broken.cpp") }, [], env);
  assert.match(row("bad"), /FAIL .*build: g\+\+ ended with status 1$/);
  assert.match(row("good"), /pass/);
  const calls = Deno.readTextFileSync(join(tools, "calls"));
  const cubins = [...calls.matchAll(/-cubin .*k\.cu -o (.*)/g)].map((match) => match[1]);
  assert.equal(cubins.length, 1);
  assert.ok(calls.includes(`-L${tools} `));
  assert.ok(log("good").includes(` ${cubins[0]} 7\n`));
});

Deno.test("a failed replay is explained from its report", async () => {
  const report = {
    findings: [{ ...finding, event: 9, argument: { index: 2, offset: 8 } }],
    problems: ["a fault was not confirmed"],
    launches: { total: 100, guarded: 60, unguarded: { "over budget": 40 } },
  };
  const { text, log } = await run({ accused: cleanCase({ checked: reporting(report, 1) }) });
  const facts = [
    "1 of 1: out-of-bounds after, argument 2+8, block of 4000 bytes, event 9, jit.py:1, fill_0d1",
    "problem: a fault was not confirmed",
    "unguarded: 40 over budget",
  ];
  for (const fact of facts) assert.ok(text.includes(fact) && log("accused").includes(fact), text);
});

Deno.test("--sanitizer adds a column for each tool and no verdict, and --markdown writes them", async () => {
  const tools = Deno.makeTempDirSync({ dir: scratch });
  const sanitizer = `#!/bin/sh
case "$BUG$PYTORCH_NO_CUDA_MEMORY_CACHING-$2" in
  pooled1-memcheck) echo "========= Invalid __global__ write of size 4 bytes" ;;
  pooled1-initcheck) echo "========= Uninitialized __global__ memory read of size 4 bytes" ;;
  *-racecheck) echo "========= RACECHECK SUMMARY" ;;
  asserts*) echo "a.cu:1: f: block: [0,0,0], thread: [1,0,0] Assertion 'i < n' failed."; exit 1 ;;
  breaks-*) echo "========= Program hit cudaErrorUnknown (error 999)"; exit 1 ;;
  breaks1-memcheck) sleep 600 ;;
esac
echo "========= ERROR SUMMARY"
`;
  Deno.writeTextFileSync(join(tools, "compute-sanitizer"), sanitizer, { mode: 0o755 });
  const bug = (BUG: string) => ({ ...bugCase(), env: { ...bugCase().env, BUG } });
  const table = join(tools, "table.md");
  const { code, text, row, log } = await run(
    { pooled: bug("pooled"), asserts: bug("asserts"), breaks: bug("breaks"), tidy: cleanCase() },
    ["--sanitizer", "--markdown", table, "--timeout", "4"],
    { PATH: `${tools}:${Deno.env.get("PATH")}` },
  );
  assert.equal(code, 0, text);
  assert.match(row("pooled"), / missed +found +unrelated +missed +\w+$/);
  assert.match(row("asserts"), / found +found +error +missed +\w+$/);
  assert.match(row("breaks"), / error +timeout +missed +missed +\w+$/);
  assert.match(row("tidy"), /( +-){5}$/);
  assert.match(text, /\nmemcheck: found 1 of 3\nmemcheck, strongest: found 2 of 3\n/);
  assert.match(text, /\ntogether: found 2 of 3\n/);
  assert.match(log("pooled"), /--padding 4096 --track-stream-ordered-races all/);
  assert.match(log("pooled"), /compute-sanitizer --tool memcheck .*write_past_end.py/);
  assert.match(
    Deno.readTextFileSync(table),
    /--- \|\n\| pooled \| pass .* missed \| found \| unrelated \|/,
  );
});

Deno.test("a race that a peer reports is not the overrun that was planted", () => {
  const script = `
from runner.sanitizer import outcome
from runner.steps import Step
step = Step("peer", [])
step.output = "CSAN detected a possible data race"
print(*(outcome("stream sanitizer", step, kind) for kind in ("stream-race", "out-of-bounds")))`;
  const cwd = join(import.meta.dirname, "../gpu");
  const { stdout } = new Deno.Command("python3", { args: ["-c", script], cwd }).outputSync();
  assert.equal(new TextDecoder().decode(stdout), "found unrelated\n");
});

Deno.test("a case's library is built, and preloaded into the recording alone", async () => {
  const preload = join(scratch, "greeting.c");
  const source = `#include <unistd.h>
__attribute__((constructor)) static void greet(void) { (void)!write(1, "hello\\n", 6); }`;
  Deno.writeTextFileSync(preload, source);
  const { code, text, log } = await run({ one: cleanCase({}, { preload }) });
  assert.equal(code, 0, text);
  assert.deepEqual(log("one").split("\n$ ").map((step) => step.includes("hello")), [
    false,
    true,
    false,
    false,
  ]);
});

Deno.test("every committed case is well-formed, and its files exist", () => {
  const script = `from runner.cases import *
for case in select_cases(load_cases(Path.cwd()), ["bugs", "clean"]):
    text = case.program.read_text() + (case.kernels.read_text() if case.kernels else "")
    assert not case.preload or case.preload.is_file(), case.name
    assert "# guilty\\n" in text or not (case.kind and case.is_python), case.name`;
  const python = new Deno.Command("python3", { args: ["-c", script], cwd: GPU }).outputSync();
  assert.ok(python.success, new TextDecoder().decode(python.stderr));
});

Deno.test("a case that lowers min_guarded says why", () => {
  const files = [...Deno.readDirSync(GPU)].filter(({ name }) => name.endsWith(".json"));
  const cases = files.flatMap(({ name }) =>
    Object.entries(JSON.parse(Deno.readTextFileSync(join(GPU, name))))
  );
  const lowered = cases.filter(([, it]) => "min_guarded" in it);
  assert.ok(lowered.length > 0);
  assert.deepEqual(lowered.filter(([, it]) => !it.unguarded_because), []);
});
