/** The operations of work that depends on other processes. Their ids run from 100 to 119. */
import type { Operation } from "./operations.ts";

export const COLLECTIVE_OPERATIONS = {} as const satisfies Record<string, Operation>;
