/** What replay on HIP needs from native code. */
import { encoder, jsonReplyTo, native } from "./calls.ts";

/** By kernel name, the offset and size of each argument, in an AMD image's code for `target`. */
export function amdLayouts(image: Uint8Array, target: string): Map<string, [number, number][]> {
  return new Map(jsonReplyTo(native().amd_layouts(image, encoder.encode(target))));
}

/** From now on, a runtime of AMD's that aborts over a device's fault is held for a moment. */
export function holdAmdAborts(): void {
  native().amd_hold_aborts();
}

/** Which runtime is being held. Once this has said so, it is held for good. */
export function heldAmdAbort(): "HSA" | "HIP" | undefined {
  return ([undefined, "HSA", "HIP"] as const)[native().amd_held_abort()];
}
