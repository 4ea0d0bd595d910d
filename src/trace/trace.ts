/** Finds what a trace's folders hold. No link inside a trace is followed. */
import { join, relative } from "node:path";
import { reasonOf, UserError } from "../support/errors.ts";
import { isPacked, listFolder, mountArchive } from "./files.ts";
import { type Manifest, MANIFEST_NAME, readManifest } from "./manifest.ts";

export const LATEST_LINK = "gtrace-latest";

export interface Trace {
  path: string;
  recordings: Recording[];
  /** In order of their recordings' starts, then of pid. */
  processes: RecordedProcess[];
  /** What is missing from the trace as a whole. Each chunk's reader knows its own damage. */
  problems: string[];
}

/** What one run of `record` wrote. */
export interface Recording {
  path: string;
  manifest: Manifest;
  packFiles: string[];
}

/** One program image: a pid has another after `exec`, or when it is reused. */
export interface RecordedProcess {
  recording: Recording;
  pid: number;
  incarnation: number;
  chunks: Chunk[];
}

/** A run of events that replays alone. */
export interface Chunk {
  path: string;
  eventFiles: string[];
  /** After `repair`: what it has given up, of this chunk or of its recording. */
  losses?: string[];
  /** After `repair`: the first event that it has given up. */
  endsBefore?: number;
}

/** The entries of a kind whose names match, in order of the number in the name. */
function numbered(
  folder: string,
  kind: "isFile" | "isDirectory",
  name: RegExp,
): [number, string][] {
  return listFolder(folder)
    .filter((entry) => entry[kind] && name.test(entry.name))
    .map((entry): [number, string] => [Number(name.exec(entry.name)![1]), join(folder, entry.name)])
    .sort(([a], [b]) => a - b);
}

function holds(folder: string, name: string, kind: "isFile" | "isDirectory"): boolean {
  return listFolder(folder).some((entry) => entry.name === name && entry[kind]);
}

/** The folders directly inside `path` that have a manifest. */
export function recordingFolders(path: string): string[] {
  return listFolder(path)
    .filter((entry) => entry.isDirectory && holds(join(path, entry.name), MANIFEST_NAME, "isFile"))
    .map((entry) => join(path, entry.name));
}

/** Opens a trace, one recording's folder, or a pack of either. Throws a `UserError` at all else. */
export function openTrace(path: string): Trace {
  try {
    const { isFile, isDirectory } = Deno.statSync(path);
    if (isFile) mountArchive(path);
    else if (!isDirectory) throw new UserError(`${path} is not a gtrace trace`);
    return readFolders(path);
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (!(error instanceof Deno.errors.NotFound)) {
      throw new UserError(`cannot read the trace ${path}: ${reasonOf(error)}`);
    }
    const hint = path === LATEST_LINK ? ": name one, or make one with `gtrace record -- CMD`" : "";
    throw new UserError(`there is no trace at ${path}${hint}`);
  }
}

function readFolders(path: string): Trace {
  const isRecording = holds(path, MANIFEST_NAME, "isFile");
  const folders = isRecording ? [path] : recordingFolders(path);
  if (folders.length === 0) {
    const isEmpty = listFolder(path).length === 0;
    throw new UserError(
      `${path} is ${isEmpty ? "empty: it holds no trace" : "not a gtrace trace"}`,
    );
  }
  const { recordings, refusals } = readRecordings(folders);
  if (recordings.length === 0) throw new UserError(refusals[0]);
  const processes = recordings.flatMap(processesOf);
  const problems = [
    ...refusals.map((refusal) => `a recording is left out: ${refusal}`),
    ...recordings.flatMap((recording) => problemsOf(recording, processes)),
  ];
  for (const { name, isDirectory } of isRecording ? [] : listFolder(path)) {
    const folder = join(path, name);
    if (isDirectory && !folders.includes(folder) && holds(folder, "packs", "isDirectory")) {
      problems.push(`${folder} has lost its manifest, and is left out`);
    }
  }
  return { path, recordings, processes, problems };
}

/** One rank's unreadable manifest must not cost the other ranks their replay. */
function readRecordings(folders: string[]): { recordings: Recording[]; refusals: string[] } {
  const recordings: Recording[] = [];
  const refusals: string[] = [];
  for (const folder of folders) {
    try {
      recordings.push(readRecording(folder));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      refusals.push(error.message);
    }
  }
  recordings.sort((a, b) => a.manifest.startedAt.localeCompare(b.manifest.startedAt));
  return { recordings, refusals };
}

function readRecording(path: string): Recording {
  const hasPacks = holds(path, "packs", "isDirectory");
  const packs = hasPacks ? numbered(join(path, "packs"), "isFile", /^(\d+)\.pack$/) : [];
  return { path, manifest: readManifest(path), packFiles: packs.map(([, file]) => file) };
}

function processesOf(recording: Recording): RecordedProcess[] {
  const readChunk = ([, path]: [number, string]): Chunk => ({
    path,
    eventFiles: numbered(path, "isFile", /^events-(\d+)$/).map(([, file]) => file),
  });
  return numbered(recording.path, "isDirectory", /^pid-(\d+)$/).flatMap(([pid, folder]) =>
    numbered(folder, "isDirectory", /^image-(\d+)$/).map(([incarnation, path]) => {
      const chunks = numbered(path, "isDirectory", /^chunk-(\d+)$/).map(readChunk);
      return { recording, pid, incarnation, chunks };
    })
  );
}

function problemsOf(recording: Recording, processes: RecordedProcess[]): string[] {
  const { path, manifest: { end } } = recording;
  if (end === null) {
    const reason = isLocked(path) ? "is still being recorded" : "was cut short: its recorder died";
    return [`${path} ${reason}`];
  }
  const chunks = processes.flatMap((process) => process.chunks);
  const present = new Set(chunks.map((chunk) => relative(path, chunk.path)));
  return [
    ...end.problems.map((problem) => `${path} was cut short: ${problem}`),
    ...end.chunks.filter((chunk) => !present.has(chunk)).map((it) =>
      `${join(path, it)} is missing`
    ),
  ];
}

/** A recorder holds a lock on its folder for as long as it lives. */
function isLocked(folder: string): boolean {
  if (isPacked(folder)) return false;
  using handle = Deno.openSync(folder);
  try {
    return !handle.tryLockSync(false);
  } catch {
    // Some network file systems have no locks.
    return false;
  }
}
