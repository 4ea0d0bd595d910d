/** What the tests may do on this machine. Those that need more are skipped, and counted. */

export function succeeds([name, ...args]: string[]): boolean {
  try {
    return new Deno.Command(name, { args }).outputSync().success;
  } catch {
    return false;
  }
}

/** Makes the rest of a command line run as a user with no name and no home. */
export const AS_STRANGER = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"];

export const canChangeUser = succeeds([...AS_STRANGER, "true"]);
/** In a mount namespace of the test's own, which no other process sees. */
export const canMount = succeeds(["unshare", "-m", "mount", "-t", "tmpfs", "none", "/tmp"]);
