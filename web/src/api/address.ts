/** What a session, a conversation or a folder is called from this machine. */
export function onHost({ host }: { host?: string | null }, own: string): string {
  return host ? `${host}:${own}` : own;
}
