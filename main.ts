// First, so that it can undo what the launcher did to the environment.
import { WORKER_COMMAND } from "./src/support/installation.ts";

// A replay starts many workers, and they have no use for the command line's parser.
if (Deno.args[0] === WORKER_COMMAND) await (await import("./src/checks/mod.ts")).serveTask();
else await (await import("./src/cli/mod.ts")).main(Deno.args);
