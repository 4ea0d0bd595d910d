/** The command line that a report gives for finding the same again. */
import { LATEST_LINK } from "../trace/mod.ts";
import type { ReplayFlags } from "./replay_flags.ts";

/** The flags that decide what is found. The link is followed, since it moves with the next recording. */
export function repeatCommand(path: string, flags: ReplayFlags): string[] {
  const when = (isSet: unknown, ...words: string[]): string[] => isSet ? words : [];
  const isLink = path === LATEST_LINK && Deno.lstatSync(path).isSymlink;
  return [
    "gtrace",
    "replay",
    isLink ? Deno.readLinkSync(path) : path,
    ...when(flags.guardBlocks, "--guard-blocks"),
    ...when(flags.guardSegments && !flags.guardBlocks, "--guard-segments"),
    ...when(flags.guardExactAlign, "--guard-exact-align"),
    ...when(flags.regionsStrict, "--regions-strict"),
    ...when(flags.races, "--races"),
    ...when(flags.poison, "--poison"),
    ...(flags.replaceKernel ?? []).flatMap((
      { name, path },
    ) => ["--replace-kernel", `${name}=${path}`]),
    ...Array.isArray(flags.regions)
      ? flags.regions.flatMap((it) => ["--regions", it])
      : when(flags.regions === false, "--no-regions"),
    ...when(flags.continueOnError, "--continue-on-error"),
    ...when(
      flags.device,
      "--device",
      flags.device?.map((pair) => pair.filter((it) => it >= 0).join("=")).join() ?? "",
    ),
  ];
}
