/** Chooses the launches that `--in-kernel` checks: the first of each kernel and launch shape. */
import { isSelected, selectsAll, type ToolContext } from "../../engine/mod.ts";
import { isVendors, type Kernel, type LaunchFacts } from "../../model/mod.ts";
import { notChecked } from "./reasons.ts";

/**
 * A vendor's kernel may synchronise in ways that racecheck misreads, so it counts only if `--event`
 * or `--kernel-filter` has chosen it.
 */
export async function distinctLaunches(
  { scan, checks, coverage }: ToolContext,
): Promise<LaunchFacts<number>[]> {
  const firsts = new Map<string, LaunchFacts<number>>();
  const vendors = new Map<Kernel, boolean>();
  const counts = { repeated: 0, vendors: 0 };
  const isAll = selectsAll(checks);
  await scan((work) => {
    const { event, model } = work;
    const kernel = event.op === "launch" && model.code.kernels.get(event.kernel);
    if (!kernel || !kernel.module) return;
    if (!vendors.has(kernel)) vendors.set(kernel, isVendors(kernel));
    if (isAll && vendors.get(kernel)) return void counts.vendors++;
    if (!isAll && !isSelected(checks, { event: event.number, symbol: kernel.name })) return;
    const { gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes } = event;
    const shape = [kernel.id, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes].join();
    if (firsts.has(shape)) counts.repeated++;
    else firsts.set(shape, work.describer()());
  });
  const leftOut = (id: string, count: number, why: string): void => {
    if (count > 0) coverage.skip(notChecked(id, why, "limit"), count);
  };
  leftOut("repeated-shape", counts.repeated, "the same kernel had run with the same shape");
  leftOut("vendor-kernel", counts.vendors, "they are a vendor's; --kernel-filter NAME checks one");
  return [...firsts.values()];
}
