/** Writes timelines to a file, in the format that its name asks for. */
import { createWriteStream, rmSync } from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { reasonOf, UserError } from "../../support/errors.ts";
import type { Timeline } from "../timeline.ts";
import { htmlOverview } from "./html.ts";
import { kinetoJson } from "./kineto_json.ts";
import { perfetto } from "./perfetto.ts";

type Exporter = (
  timelines: Timeline[],
  onLoss: (message: string) => void,
) => Iterable<string> | AsyncIterable<string | Uint8Array>;

const EXPORTERS: Record<string, Exporter> = {
  ".json": kinetoJson,
  ".json.gz": kinetoJson,
  ".pftrace": perfetto,
  ".html": htmlOverview,
};

function identityOf(path: string): string | undefined {
  try {
    return Deno.realPathSync(path);
  } catch {
    return undefined;
  }
}

/** Checks the name at once, so that a mistake in it does not cost a long read. */
export function timelineWriter(path: string, inputs: string[]) {
  const endings = Object.keys(EXPORTERS);
  const ending = endings.find((each) => path.toLowerCase().endsWith(each));
  if (!ending) throw new UserError(`the name of ${path} must end in one of ${endings.join(", ")}`);
  const identity = identityOf(path);
  const read = inputs.map(identityOf);
  const isInFolder = ending.startsWith(".json") && read.includes(identityOf(dirname(path)));
  if (identity && (read.includes(identity) || isInFolder)) {
    throw new UserError(`${path} is also an input; choose another name for the output`);
  }
  return async (timelines: Timeline[], onLoss: (message: string) => void): Promise<void> => {
    // A failure must not leave half a file under the name that was asked for.
    const partial = `${path}.${Deno.pid}.partial`;
    try {
      Deno.writeTextFileSync(partial, "");
    } catch (error) {
      throw new UserError(`cannot write ${path}: ${reasonOf(error)}`);
    }
    try {
      const [chunks, file] = [EXPORTERS[ending](timelines, onLoss), createWriteStream(partial)];
      await (ending.endsWith(".gz")
        ? pipeline(chunks, createGzip(), file)
        : pipeline(chunks, file));
      Deno.renameSync(partial, path);
    } catch (error) {
      rmSync(partial, { force: true });
      throw error instanceof UserError
        ? error
        : new UserError(`cannot write ${path}: ${reasonOf(error)}`);
    }
  };
}
