import { buildInfo } from "../support/installation.ts";
import { FORMAT_VERSION } from "../trace/mod.ts";

export function versionLine(): string {
  const { release, commit } = buildInfo();
  return `gtrace ${release} (commit ${commit}, trace format ${FORMAT_VERSION})`;
}
