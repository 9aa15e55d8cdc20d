// Prompts from the moment that they are sent. Each has a key, so that sending it again cannot double it.

import { useState } from "react";
import { api, body, messageOf, Refusal } from "../api/client";
import { useStream } from "../api/link";
import type { NewPrompt, Receipt } from "../api/types";
import { recoveries } from "../state/inbox";
import { type Store, stored } from "../state/store";

export type Outgoing = {
  key: string;
  prompt: NewPrompt;
  /** Its receipt's, once the daemon has it. */
  id?: string;
  error?: string;
  triedAt: number;
};

/** A prompt that could not be sent for this long may no longer be meant. */
const PATIENCE_MS = 5 * 60_000;
const PAUSE_MS = 3000;
const KEY_START = "outbox/";
const sending = new Set<string>();

export function outboxOf(session: string): Store<Outgoing[]> {
  return stored<Outgoing[]>(KEY_START + session, []);
}

/** What the daemon says of the prompts that wait, and of the last twenty. */
export function useReceipts(session: string): Receipt[] {
  const [receipts, setReceipts] = useState<Receipt[]>([]);
  useStream(`/v1/sessions/${session}/prompts`, setReceipts);
  return receipts;
}

export function amend(session: string, key: string, change: Partial<Outgoing> | null): void {
  const outbox = outboxOf(session);
  outbox.set(outbox.get().flatMap((own) => (own.key !== key ? [own] : change ? [{ ...own, ...change }] : [])));
}

function pause(): Promise<void> {
  return new Promise((resolve) => {
    const stop = recoveries.subscribe(resolve);
    setTimeout(() => {
      stop();
      resolve();
    }, PAUSE_MS);
  });
}

async function attempt(session: string, { key, prompt, triedAt }: Outgoing): Promise<Partial<Outgoing>> {
  if (Date.now() - triedAt > PATIENCE_MS) return { error: "Cotter could not be reached in time." };
  const params = { path: { session }, query: { wait: "none" as const }, header: { "Idempotency-Key": key } };
  try {
    const sent = api.POST("/v1/sessions/{session}/prompts", {
      params,
      body: prompt,
      signal: AbortSignal.timeout(20_000),
    });
    return { id: (await body(sent)).id };
  } catch (error) {
    if (error instanceof Refusal) return { error: messageOf(error) };
    await pause();
    return {};
  }
}

/** One after another, so that they keep their order. */
export async function flush(session: string): Promise<void> {
  if (sending.has(session)) return;
  sending.add(session);
  const next = (): Outgoing | undefined =>
    outboxOf(session)
      .get()
      .find(({ id, error }) => !id && !error);
  for (let own = next(); own; own = next()) amend(session, own.key, await attempt(session, own));
  sending.delete(session);
}

/** Sends what an earlier page has left, now and after each outage. Returns what ends it. */
export function followOutboxes(): () => void {
  const flushAll = (): void => {
    for (const key of Object.keys(localStorage)) if (key.startsWith(KEY_START)) flush(key.slice(KEY_START.length));
  };
  flushAll();
  return recoveries.subscribe(flushAll);
}

export function enqueue(session: string, prompt: NewPrompt): void {
  const outbox = outboxOf(session);
  outbox.set([...outbox.get(), { key: crypto.randomUUID(), prompt: { ...prompt, queue: true }, triedAt: Date.now() }]);
  flush(session);
}

export async function cancel(session: string, prompt: string): Promise<void> {
  await api.DELETE("/v1/sessions/{session}/prompts/{prompt}", { params: { path: { session, prompt } } });
}

export async function sendOverDraft(session: string, { id, key, prompt }: Outgoing): Promise<void> {
  if (id) await cancel(session, id);
  amend(session, key, null);
  // `now` keeps it ahead of those that were queued behind it.
  enqueue(session, { ...prompt, replace_draft: true, now: true });
}
