export function removeIfEmpty(folder: string): void {
  try {
    Deno.removeSync(folder);
  } catch {
    // Something is in it, or another recorder has removed it.
  }
}
