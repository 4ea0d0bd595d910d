/** Why a file operation failed, without the error number, call and path that Deno appends. */
export function failureReason(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/ \(os error \d+\).*/s, "").toLowerCase();
}
