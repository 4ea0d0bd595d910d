/**
 * How `gtrace ctl` talks to a recorder: through small files in its recording's folder, so that it
 * works from any host that shares the trace, and only for those who may write there.
 */
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";

const FOLDER = "control";
const REQUEST = v.object({
  id: v.pipe(v.string(), v.regex(/^[\w-]+$/)),
  verb: v.picklist(["start", "stop"]),
});
const ANSWER = v.object({ outcome: v.picklist(["done", "replaced"]), text: v.string() });

export type ControlRequest = v.InferOutput<typeof REQUEST>;
export type ControlAnswer = v.InferOutput<typeof ANSWER>;

function post(path: string, message: object): void {
  Deno.writeTextFileSync(`${path}.new`, JSON.stringify(message), { mode: 0o600 });
  Deno.renameSync(`${path}.new`, path);
}

function take<T>(path: string, schema: v.GenericSchema<T>): T | undefined {
  try {
    const text = Deno.readTextFileSync(path);
    Deno.removeSync(path);
    return v.parse(schema, JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function sendRequest(recording: string, verb: ControlRequest["verb"]): ControlRequest {
  const request = { id: `${Date.now()}-${crypto.randomUUID()}`, verb };
  mkdirSync(join(recording, FOLDER), { recursive: true, mode: 0o700 });
  post(join(recording, FOLDER, `${request.id}.request`), request);
  return request;
}

/** In the order in which they were sent. */
export function takeRequests(recording: string): ControlRequest[] {
  const folder = join(recording, FOLDER);
  if (!existsSync(folder)) return [];
  try {
    return readdirSync(folder).filter((name) => name.endsWith(".request")).sort()
      .flatMap((name) => take(join(folder, name), REQUEST) ?? []);
  } catch {
    // `ctl` says that it got no answer.
    return [];
  }
}

export function answerRequest(
  recording: string,
  { id }: ControlRequest,
  answer: ControlAnswer,
): void {
  try {
    post(join(recording, FOLDER, `${id}.answer`), answer);
  } catch {
    // A full disk is reported where it matters, and `ctl` says that it got no answer.
  }
}

export function takeAnswer(recording: string, { id }: ControlRequest): ControlAnswer | undefined {
  return take(join(recording, FOLDER, `${id}.answer`), ANSWER);
}

export function removeControlFiles(recording: string): void {
  try {
    rmSync(join(recording, FOLDER), { recursive: true, force: true });
  } catch {
    // Another user's `ctl` made it, or one is writing. That must not cost the trace its manifest.
  }
}
