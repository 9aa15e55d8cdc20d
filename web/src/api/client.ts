import createClient from "openapi-fetch";
import { stored } from "../state/store";
import type { paths } from "./schema";
import type { Problem } from "./types";

/** In this origin's storage, since a cookie would go to every other port of the host too. */
export const token = stored<string | null>("token", null);

/** The daemon has said no. Any other error means that it, or the host that was meant, was not reached. */
export class Refusal extends Error {
  readonly code: Problem["error"];

  constructor(problem: Problem) {
    super(problem.message);
    this.code = problem.error;
  }
}

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    const own = token.get();
    if (own && !request.headers.has("authorization")) request.headers.set("authorization", `Bearer ${own}`);
  },
  async onResponse({ request, response }) {
    if (response.ok) return;
    const problem: Problem | null = await response.json().catch(() => null);
    if (!problem?.message) throw new Error(`The proxy in front of cotter answered ${response.status}.`);
    if (["host_down", "link_lost", "overloaded"].includes(problem.error)) throw new Error(problem.message);
    if (response.status === 401 && request.headers.get("authorization") === `Bearer ${token.get()}`) token.set(null);
    throw new Refusal(problem);
  },
  onError: () => new Error("Cotter cannot be reached."),
});

/** The body of a call. One that fails has thrown by then. */
export async function body<T>(call: Promise<{ data?: T }>): Promise<NonNullable<T>> {
  return (await call).data as NonNullable<T>;
}

export function ofSession(session: string): { params: { path: { session: string } } } {
  return { params: { path: { session } } };
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
