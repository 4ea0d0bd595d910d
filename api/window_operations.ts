/** The operations that open windows and take snapshots. Their ids run from 120 to 139. */
import type { Operation } from "./operations.ts";

export const WINDOW_OPERATIONS = {} as const satisfies Record<string, Operation>;
