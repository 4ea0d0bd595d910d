import { NATIVE_TARGETS } from "./native_targets.ts";
import { TEXT_TARGETS } from "./text_targets.ts";
import { TRACE_TARGETS } from "./trace_targets.ts";

export const TARGETS = { ...TRACE_TARGETS, ...TEXT_TARGETS, ...NATIVE_TARGETS };
