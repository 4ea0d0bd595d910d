/** Cuts a small trace's files at every byte, and flips every bit. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { UserError } from "../support/errors.ts";
import { writeManifest } from "./manifest.ts";
import {
  type Content,
  EventReader,
  MissingPayload,
  openTrace,
  Payloads,
  RecordingWriter,
} from "./mod.ts";

const PIECES = [1, 2].map((value) => new Uint8Array(2000).fill(value));
const FRAMES = [["one", "two"], ["three".repeat(40)], ["four"]];

/** Three frames of notes, and a pack of two pieces. */
function sample() {
  const path = Deno.makeTempDirSync({ prefix: "gtrace-test-" });
  const writer = new RecordingWriter(path, ["program"], 5n);
  const eventFile = join(writer.path, "pid-7/image-0/chunk-0/events-0");
  const events = writer.addProcess(7);
  const frameEnds = FRAMES.map((texts) => {
    events.append(texts.map((text) => ({ op: "note", text })));
    events.flush();
    return Deno.statSync(eventFile).size;
  });
  events.finish();
  events.close();
  const contents = PIECES.map((piece): Content => (
    { form: "stored", bytes: piece.length, data: writer.packs.put(piece) }
  ));
  writer.finish({ status: 0, signal: null, problems: [] });
  const { recordings: [recording], processes: [{ chunks: [chunk] }] } = openTrace(path);
  const remove = () => Deno.removeSync(path, { recursive: true });
  return { path, recording, chunk, eventFile, frameEnds, contents, [Symbol.dispose]: remove };
}

/** Puts each damaged form of the file in its place. `at` is the first byte that is wrong. */
function* damagedForms(path: string): Iterable<{ at: number; isCut: boolean }> {
  const whole = Deno.readFileSync(path);
  // Overwriting is many times faster than truncating, on some file systems.
  using file = Deno.openSync(path, { write: true });
  const put = (at: number, value: number): void => {
    file.seekSync(at, Deno.SeekMode.Start);
    file.writeSync(Uint8Array.of(value));
  };
  for (let at = whole.length - 1; at >= 0; at--) {
    for (let bit = 0; bit < 8; bit++) {
      put(at, whole[at] ^ 1 << bit);
      yield { at, isCut: false };
    }
    put(at, whole[at]);
  }
  for (let at = whole.length - 1; at >= 0; at--) {
    file.truncateSync(at);
    yield { at, isCut: true };
  }
}

function notesOf({ chunk }: ReturnType<typeof sample>) {
  using reader = new EventReader(chunk);
  return { texts: [...reader].map((it) => it.op === "note" && it.text), damage: reader.damage };
}

Deno.test("damaged events give the frames before the damage, and tell torn from corrupt", () => {
  using trace = sample();
  assert.deepEqual(notesOf(trace), { texts: FRAMES.flat(), damage: undefined });
  for (const { at, isCut } of damagedForms(trace.eventFile)) {
    const whole = trace.frameEnds.filter((end) => end <= at);
    const start = whole.at(-1) ?? 0;
    assert.deepEqual(notesOf(trace), {
      texts: FRAMES.slice(0, whole.length).flat(),
      damage: isCut && at === start
        ? "the events stop short of their end mark"
        : `events-0 is ${isCut ? "cut off" : "corrupt"} at byte ${start}`,
    });
  }
});

Deno.test("a frame that is lost or repeated, or bytes after the end mark, are corruption", () => {
  using trace = sample();
  const whole = [...Deno.readFileSync(trace.eventFile)];
  const [first, second] = trace.frameEnds;
  const cases: [number[], number, number][] = [
    [whole.toSpliced(first, second - first), 1, first],
    [[...whole.slice(0, second), ...whole.slice(first)], 2, second],
    [[...whole, 0], 3, whole.length],
  ];
  for (const [bytes, frames, at] of cases) {
    Deno.writeFileSync(trace.eventFile, Uint8Array.from(bytes));
    assert.deepEqual(notesOf(trace), {
      texts: FRAMES.slice(0, frames).flat(),
      damage: `events-0 is corrupt at byte ${at}`,
    });
  }
});

Deno.test("a damaged pack gives the right bytes or none, and verifying finds the damage", () => {
  using trace = sample();
  const pack = trace.recording.packFiles[0];
  // The two pieces compress to the same size.
  const firstEnd = Deno.statSync(pack).size / 2;
  for (const { at, isCut } of damagedForms(pack)) {
    using payloads = new Payloads(trace.recording);
    const [intact, damaged] = at < firstEnd ? [undefined, 0] : [0, 1];
    if (intact !== undefined) assert.deepEqual(payloads.read(trace.contents[0]), PIECES[0]);
    assert.throws(() => payloads.read(trace.contents[damaged]), MissingPayload);
    payloads.verify();
    assert(!payloads.has(trace.contents[damaged]));
    const expected = `000000.pack is ${isCut ? "cut off" : "corrupt"} at byte ${
      damaged * firstEnd
    }`;
    assert.deepEqual(payloads.damage, isCut && at % firstEnd === 0 ? [] : [expected]);
  }
});

Deno.test("a pack that cannot be opened is damage", () => {
  using trace = sample();
  Deno.removeSync(trace.recording.packFiles[0]);
  using payloads = new Payloads(trace.recording);
  assert.deepEqual(payloads.damage, ["000000.pack: No such file or directory"]);
});

Deno.test("a damaged manifest is refused, unless all that it lost is its last newline", () => {
  using trace = sample();
  const path = join(trace.recording.path, "manifest.json");
  const last = Deno.statSync(path).size - 1;
  for (const { at, isCut } of damagedForms(path)) {
    if (isCut && at === last) assert.deepEqual(openTrace(trace.path).recordings, [trace.recording]);
    else assert.throws(() => openTrace(trace.path), UserError, `byte ${at}`);
  }
});

Deno.test("a newer format is refused by name, and costs other recordings nothing", () => {
  using trace = sample();
  writeManifest(trace.recording.path, { ...trace.recording.manifest, version: 99 as 1 });
  assert.throws(() => openTrace(trace.path), /has trace format 99.*use a newer gtrace/);
  new RecordingWriter(trace.path, ["other"], 0n).finish({ status: 0, signal: null, problems: [] });
  const { recordings, problems } = openTrace(trace.path);
  assert.deepEqual(recordings.map(({ manifest }) => manifest.command), [["other"]]);
  assert.match(problems.join("\n"), /^a recording is left out: .* has trace format 99.*$/);
});

Deno.test("a lost process, and a lost manifest, are noticed", () => {
  using trace = sample();
  Deno.removeSync(join(trace.recording.path, "pid-7"), { recursive: true });
  assert.deepEqual(openTrace(trace.path).problems, [`${trace.chunk.path} is missing`]);
  new RecordingWriter(trace.path, ["other"], 0n).finish({ status: 0, signal: null, problems: [] });
  Deno.removeSync(join(trace.recording.path, "manifest.json"));
  assert.match(openTrace(trace.path).problems.join(), /has lost its manifest/);
});

Deno.test("a pid that is used again gets another image, and any number of events fits", () => {
  using trace = sample();
  const writer = new RecordingWriter(trace.path, ["other"], 0n);
  const counts = [1, 70];
  for (const length of counts) {
    const events = writer.addProcess(7);
    events.append(Array(length).fill({ op: "note", text: "x".repeat(1 << 20) }));
    events.finish();
    events.close();
  }
  assert.match(openTrace(writer.path).problems.join(), /is still being recorded/);
  writer.finish({ status: 0, signal: null, problems: [] });
  const read = openTrace(writer.path).processes.map(({ incarnation, chunks }) => {
    using reader = new EventReader(chunks[0]);
    return [incarnation, [...reader].length, reader.damage];
  });
  assert.deepEqual(read, [[0, 1, undefined], [1, 70, undefined]]);
});
