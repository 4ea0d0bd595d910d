/** Makes one recording's folder inside a trace. Other recordings there are left as they are. */
import { join, resolve } from "node:path";
import { PackWriter } from "../../ffi/bridge.ts";
import { reasonOf, UserError } from "../support/errors.ts";
import { buildInfo } from "../support/installation.ts";
import { EventWriter } from "./event_writer.ts";
import { FORMAT_VERSION, type Manifest, writeManifest } from "./manifest.ts";
import { recordingFolders } from "./trace.ts";

/** Traces hold weights and data. */
const PRIVATE = { mode: 0o700, recursive: true };
const FOLDER_NAME = /^[\w.-]+-\d+-[0-9a-f]{8}$/;

export class RecordingWriter {
  /** Absolute. */
  readonly path: string;
  readonly packs: PackWriter;
  readonly #manifest: Manifest;
  readonly #lock: Deno.FsFile;
  readonly #chunks: string[] = [];
  readonly #incarnations = new Map<number, number>();

  /** `origin` is time 0 on the monotonic clock. */
  constructor(trace: string, command: string[], origin: bigint) {
    const host = Deno.hostname();
    // The random part keeps apart recorders in containers, which share names and pids.
    const name = `${host.replace(/[^\w.-]/g, "_")}-${Deno.pid}-${crypto.randomUUID().slice(0, 8)}`;
    this.path = resolve(trace, name);
    this.#manifest = {
      format: "gtrace",
      version: FORMAT_VERSION,
      release: buildInfo().release,
      host,
      command,
      startedAt: new Date().toISOString(),
      origin: String(origin),
      end: null,
    };
    try {
      Deno.mkdirSync(trace, PRIVATE);
      refuseOtherContents(trace);
      Deno.mkdirSync(join(this.path, "packs"), PRIVATE);
      this.#lock = lock(this.path);
      writeManifest(this.path, this.#manifest);
    } catch (error) {
      if (error instanceof UserError) throw error;
      const isFile = error instanceof Deno.errors.AlreadyExists;
      const reason = isFile ? "it is not a folder" : reasonOf(error);
      throw new UserError(`cannot write a trace to ${trace}: ${reason}`);
    }
    this.packs = new PackWriter(join(this.path, "packs"));
  }

  /** Starts the events of the next program image with this pid. */
  addProcess(pid: number): EventWriter {
    const incarnation = this.#incarnations.get(pid) ?? 0;
    this.#incarnations.set(pid, incarnation + 1);
    const chunk = `pid-${pid}/image-${incarnation}/chunk-0`;
    Deno.mkdirSync(join(this.path, chunk), PRIVATE);
    this.#chunks.push(chunk);
    return new EventWriter(join(this.path, chunk, "events-0"));
  }

  finish(end: Omit<NonNullable<Manifest["end"]>, "chunks">): void {
    try {
      writeManifest(this.path, { ...this.#manifest, end: { ...end, chunks: this.#chunks } });
    } finally {
      this.#close();
    }
  }

  /** For a recording whose program never started. */
  discard(): void {
    this.#close();
    Deno.removeSync(this.path, { recursive: true });
  }

  #close(): void {
    this.packs.close();
    this.#lock.close();
  }
}

function refuseOtherContents(trace: string): void {
  // Another recorder may have made its folder, and not yet its manifest.
  const isOurs = ({ name, isDirectory }: Deno.DirEntry): boolean =>
    isDirectory && FOLDER_NAME.test(name);
  const entries = [...Deno.readDirSync(trace)];
  if (entries.length > 0 && !entries.some(isOurs) && recordingFolders(trace).length === 0) {
    throw new UserError(`${trace} holds something other than a trace: name a new or empty folder`);
  }
}

function lock(folder: string): Deno.FsFile {
  const handle = Deno.openSync(folder);
  try {
    handle.lockSync(true);
  } catch {
    // Without locks, a live recording only looks like one that was cut short.
  }
  return handle;
}
