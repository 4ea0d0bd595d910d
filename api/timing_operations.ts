/** The operations that give work its times on the device. Their ids run from 80 to 99. */
import type { Operation } from "./operations.ts";

export const TIMING_OPERATIONS = {} as const satisfies Record<string, Operation>;
