/**
 * How `gtrace ctl` talks to a recorder: through two small files in its recording's folder, so that
 * it works from any host that shares the trace, and only for those who may write there.
 */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";

const REQUEST = v.object({ id: v.string(), verb: v.picklist(["start", "stop"]) });
const ANSWER = v.object({ id: v.string(), text: v.string() });

export type ControlRequest = v.InferOutput<typeof REQUEST>;

function post(path: string, message: object): void {
  const draft = `${path}.${crypto.randomUUID()}`;
  Deno.writeTextFileSync(draft, JSON.stringify(message), { mode: 0o600 });
  Deno.renameSync(draft, path);
}

function read<T>(path: string, schema: v.GenericSchema<T>): T | undefined {
  try {
    return v.parse(schema, JSON.parse(Deno.readTextFileSync(path)));
  } catch {
    return undefined;
  }
}

export function sendRequest(folder: string, request: ControlRequest): void {
  post(join(folder, "request"), request);
}

export function takeRequest(folder: string): ControlRequest | undefined {
  const [path, taken] = [join(folder, "request"), join(folder, "request.taken")];
  if (!existsSync(path)) return undefined;
  try {
    // A request that arrives between the reading and the removal must not be lost.
    Deno.renameSync(path, taken);
    const request = read(taken, REQUEST);
    Deno.removeSync(taken);
    return request;
  } catch {
    return undefined;
  }
}

export function answerRequest(folder: string, { id }: ControlRequest, text: string): void {
  try {
    post(join(folder, "answer"), { id, text });
  } catch {
    // A full disk is reported where it matters, and `ctl` says that it got no answer.
  }
}

export function takeAnswer(folder: string, { id }: ControlRequest): string | undefined {
  const answer = read(join(folder, "answer"), ANSWER);
  if (answer?.id !== id) return undefined;
  rmSync(join(folder, "answer"), { force: true });
  return answer.text;
}

export function removeControlFiles(folder: string): void {
  for (const name of ["request", "answer"]) rmSync(join(folder, name), { force: true });
}
