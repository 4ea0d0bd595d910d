import { rmSync } from "node:fs";
import { writeAll } from "../support/terminal.ts";

/** In one step, and never through a link that a trace came with. A full disk leaves no draft. */
export function replaceFile(path: string, content: Uint8Array): void {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  try {
    using file = Deno.openSync(draft, { write: true, createNew: true, mode: 0o600 });
    writeAll(file, content);
    Deno.renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
