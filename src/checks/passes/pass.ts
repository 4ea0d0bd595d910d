/** What the passes share. */
import type { Range } from "../../regions/mod.ts";
import type { Inspector, KernelRun, Workbench } from "../../replay/mod.ts";
import type { Passes, PassName } from "../protocol.ts";

export interface PassInspector<Name extends PassName = PassName> extends Inspector {
  /** As far as the replay has come. */
  answer(): Passes[Name]["answer"];
}

/** All that a run can touch through its arguments, its module and stored pointers. Waits. */
export function reachOf(bench: Workbench, run: KernelRun): Range[] {
  const homes = new Set(
    run.references.map((word) => word.kind === "block" ? word.block : word.around),
  );
  const direct = [...[...homes].flatMap((home) => bench.locate(home)), ...bench.globalsOf(run)];
  const isNew = ({ address }: Range): boolean => direct.every((range) => range.address !== address);
  return [...direct, ...bench.follow(direct).filter(isNew)];
}
