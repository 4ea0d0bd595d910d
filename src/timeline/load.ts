/** Turns the paths that the user gave into timelines. */
import { join } from "node:path";
import { reasonOf, UserError } from "../support/errors.ts";
import { openTrace } from "../trace/mod.ts";
import { importKineto } from "./kineto/import.ts";
import { mend, type Timeline } from "./timeline.ts";

const KINETO_NAME = /\.json(\.gz)?$/i;

/** A folder stands for the Kineto files in it. The timelines come in order of rank. */
export async function loadTimelines(inputs: string[]): Promise<Timeline[]> {
  const timelines: Timeline[] = [];
  for (const path of inputs.flatMap(filesOf)) timelines.push(mend(await importKineto(path)));
  for (const [rank, [first, ...others]] of Map.groupBy(timelines, (each) => each.recording.rank)) {
    if (rank !== undefined && others.length === 0) first.recording.label = `rank ${rank}`;
  }
  return timelines.sort((a, b) => (a.recording.rank ?? 0) - (b.recording.rank ?? 0));
}

function filesOf(path: string): string[] {
  let info: Deno.FileInfo, names: string[];
  try {
    info = Deno.statSync(path);
    names = info.isDirectory ? [...Deno.readDirSync(path)].map(({ name }) => name) : [];
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${reasonOf(error)}`);
  }
  if (!info.isFile && !info.isDirectory) {
    throw new UserError(`${path} must be a regular file, because it is read twice`);
  }
  if (!KINETO_NAME.test(path) && isOwnTrace(path)) {
    throw new UserError(
      `${path} is a gtrace trace, which holds no GPU times; give a Kineto JSON file, as torch.profiler writes`,
    );
  }
  if (info.isFile) return [path];
  const files = names.filter((name) => KINETO_NAME.test(name)).sort();
  if (files.length === 0) throw new UserError(`${path} holds no .json or .json.gz file`);
  return files.map((name) => join(path, name));
}

function isOwnTrace(path: string): boolean {
  try {
    openTrace(path);
    return true;
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}
