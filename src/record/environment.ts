/** The recorded program's environment: the caller's own, byte for byte, and three variables. */

const encoder = new TextEncoder();

/** One character for each byte, since a value need not be UTF-8. */
function asText(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
}

/** Strings that each end in a NUL, as `exec` takes them. */
export function nulTerminated(words: Uint8Array[]): Uint8Array {
  return Uint8Array.from(words.flatMap((word) => [...word, 0]));
}

/** `inherited` and the result are NUL-terminated entries. */
export function programEnvironment(
  inherited: Uint8Array,
  preloads: string[],
  settings: Record<string, string>,
): Uint8Array {
  const entries = asText(inherited).split("\0").slice(0, -1);
  const name = (entry: string): string => entry.split("=", 1)[0];
  const utf8 = (text: string): string => asText(encoder.encode(text));
  const theirs = entries.find((entry) => name(entry) === "LD_PRELOAD")?.replace(/^.*?=/, "");
  // Last, so that the user's libraries still come first, as sanitizers' runtimes must.
  const libraries = [...theirs ? [theirs] : [], ...preloads.map(utf8)];
  const result = [
    ...entries.filter((entry) =>
      name(entry) !== "LD_PRELOAD" && !Object.hasOwn(settings, name(entry))
    ),
    `LD_PRELOAD=${libraries.join(":")}`,
    ...Object.entries(settings).map(([key, value]) => utf8(`${key}=${value}`)),
  ];
  return Uint8Array.from(result.map((entry) => `${entry}\0`).join(""), (it) => it.charCodeAt(0));
}
