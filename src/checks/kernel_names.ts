/** Kernels' names, in filters and in messages. */
import { kernelNames } from "../../ffi/bridge.ts";
import type { LaunchFacts } from "../model/mod.ts";

/** Returns a test of whether a kernel's name, in any of its forms, holds the text. */
export function nameFilter(text: string | undefined): (symbol: string) => boolean {
  const known = new Map<string, boolean>();
  return (symbol) => {
    if (text === undefined) return true;
    if (!known.has(symbol)) {
      known.set(
        symbol,
        [symbol, ...Object.values(kernelNames(symbol))].some((name) => name.includes(text)),
      );
    }
    return known.get(symbol)!;
  };
}

/** Whether a kernel has exactly this name, mangled or as reports show it. */
export function isNamed(symbol: string, name: string): boolean {
  return symbol === name || Object.values(kernelNames(symbol)).includes(name);
}

export function launchNames(launches: LaunchFacts<number>[]): string {
  const name = ({ symbol, call, event }: LaunchFacts<number>): string =>
    `\`${symbol === null ? call : kernelNames(symbol).short}\` (event ${event})`;
  return launches.map(name).join(", ") || "unknown";
}
