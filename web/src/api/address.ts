type Hosted = { host?: string | null };

/** What a session, a conversation or a folder is called from this machine. */
export function onHost({ host }: Hosted, own: string): string {
  return host ? `${host}:${own}` : own;
}

/** Where the app shows a conversation. */
export function conversationPath(owner: Hosted, id: string): string {
  return `/c/${encodeURIComponent(onHost(owner, id))}`;
}

export function withQuery(path: string, query: Record<string, string | number | null | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}
