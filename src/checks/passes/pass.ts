/** What the passes share. */
import type { Range } from "../../regions/mod.ts";
import type { Inspector, KernelRun, Workbench } from "../../replay/mod.ts";
import type { Passes, PassName } from "../protocol.ts";

export interface PassInspector<Name extends PassName = PassName> extends Inspector {
  /** As far as the replay has come. */
  answer(): Passes[Name]["answer"];
}

/** What a run can touch through its arguments and its module. */
export function directReachOf(bench: Workbench, run: KernelRun): Range[] {
  const homes = new Set(
    run.references.map((word) => word.kind === "block" ? word.block : word.around),
  );
  return [...[...homes].flatMap((home) => bench.locate(home)), ...bench.globalsOf(run)];
}

/** That, and what it can touch through stored pointers. Waits. */
export function reachOf(bench: Workbench, run: KernelRun): Range[] {
  const direct = directReachOf(bench, run);
  const isNew = ({ address }: Range): boolean => direct.every((range) => range.address !== address);
  return [...direct, ...bench.follow(run, direct).filter(isNew)];
}
