/** The file that makes a folder a recording, and says which format it has. */
import { join } from "node:path";
import { crc32 } from "node:zlib";
import * as v from "valibot";
import { reasonOf, UserError } from "../support/errors.ts";
import { FORMAT_VERSION } from "../support/version.ts";
import { TraceFile } from "./files.ts";

export { FORMAT_VERSION };
export const MANIFEST_NAME = "manifest.json";

const MAX_MANIFEST_BYTES = 16 << 20;

const MANIFEST = v.object({
  format: v.literal("gtrace"),
  version: v.literal(FORMAT_VERSION),
  release: v.string(),
  host: v.string(),
  command: v.array(v.string()),
  startedAt: v.string(),
  /** Time 0 on the host's monotonic clock, in nanoseconds. */
  origin: v.pipe(v.string(), v.regex(/^\d{1,20}$/)),
  /** Uploads, readbacks and code were left out, so it is only for viewing. */
  withoutData: v.optional(v.boolean()),
  /** Null until the recorder has finished. */
  end: v.nullable(v.object({
    status: v.number(),
    signal: v.nullable(v.number()),
    /** Why recording stopped before the program did. */
    problems: v.array(v.string()),
    /** Paths from the recording's folder, so that a lost one is noticed. */
    chunks: v.array(v.string()),
    /** The same for each file, so that a whole recording is known without reading it. */
    files: v.optional(
      v.record(v.string(), v.object({ bytes: v.number(), checksum: v.optional(v.number()) })),
    ),
  })),
});

export type Manifest = v.InferOutput<typeof MANIFEST>;

/** Replaces the file in one step. */
export function writeManifest(folder: string, manifest: Manifest): void {
  const text = JSON.stringify({ ...manifest, checksum: crc32(JSON.stringify(manifest)) }, null, 2);
  const draft = join(folder, `${MANIFEST_NAME}.new`);
  Deno.writeTextFileSync(draft, `${text}\n`, { mode: 0o600 });
  Deno.renameSync(draft, join(folder, MANIFEST_NAME));
}

export function readManifest(folder: string): Manifest {
  const path = join(folder, MANIFEST_NAME);
  const { checksum, ...fields } = parse(path);
  if (fields.format !== "gtrace") throw new UserError(`${path} is not a gtrace manifest`);
  if (typeof fields.version === "number" && fields.version > FORMAT_VERSION) {
    throw new UserError(
      `${folder} has trace format ${fields.version}, and this gtrace reads up to ` +
        `${FORMAT_VERSION}: use a newer gtrace`,
    );
  }
  const result = v.safeParse(MANIFEST, fields);
  if (!result.success || checksum !== crc32(JSON.stringify(fields))) {
    throw new UserError(`${path} is damaged: it fails its checksum or lacks a field`);
  }
  return result.output;
}

function parse(path: string): Record<string, unknown> {
  try {
    using file = new TraceFile(path);
    if (file.bytes > MAX_MANIFEST_BYTES) throw new Error("it is too large");
    // The decoder drops a byte order mark.
    return { ...JSON.parse(new TextDecoder().decode(file.read(0, file.bytes))) };
  } catch (error) {
    const reason = error instanceof SyntaxError ? "it is not JSON" : reasonOf(error);
    throw new UserError(`${path} is damaged or is not a gtrace manifest: ${reason}`);
  }
}
