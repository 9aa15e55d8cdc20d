import type { Card, Spend } from "../api/types";
import { access } from "../state/inbox";

const LOCALE = "en";
// Making a format costs far more than using one.
const MOMENT = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" } as const;
const THIS_YEAR = new Intl.DateTimeFormat(undefined, MOMENT);
const OTHER_YEAR = new Intl.DateTimeFormat(undefined, { ...MOMENT, year: "numeric" });

/** A `+` says that some requests have no price. */
export function cost({ cost_usd, requests, unpriced_requests }: Spend): string {
  if (cost_usd == null) return requests ? "unpriced" : "–";
  if (cost_usd > 0 && cost_usd < 0.005 && !unpriced_requests) return "<$0.01";
  return `$${cost_usd.toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ",")}${unpriced_requests ? "+" : ""}`;
}

export function tokensOf({ input, output, cache_read, cache_write }: Spend): number {
  return input + output + cache_read + cache_write;
}

export function compact(count: number): string {
  return count.toLocaleString(LOCALE, { notation: "compact", maximumFractionDigits: 1 });
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString(LOCALE)} ${noun}${count === 1 ? "" : "s"}`;
}

export function moment(time: string): string {
  const date = new Date(time);
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR).format(date);
}

export function lastPart(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

export function titleOf({ topic, name }: Card): string {
  return harmless(topic ?? name);
}

/** Those that are known, in one line. Agents name some of them, such as branches. */
export function dotted(facts: unknown[]): string {
  return harmless(facts.filter(Boolean).join(" · "));
}

export function worktreeOf({ worktree }: Card): string | undefined {
  return worktree ? `worktree ${worktree}` : undefined;
}

export function fromHome(path: string): string {
  const home = access.get()?.home;
  return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

/** A prompt names an upload by its path, which is for the agent. */
export function withFileNames(prompt: string): string {
  return prompt.replace(/^(Attached file: )\/.*\/uploads\/[a-z\d]+-/gm, "$1");
}

/** Colours are dropped. Other controls, and signs that would reorder a command, are made visible. */
export function harmless(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
  const controls = /\x1b\[[\d;:]*m|\r(?=\n)|([\0-\b\v-\x1f\x7f\u202a-\u202e\u2066-\u2069])/g;
  return text.replace(controls, (_, sign?: string) => (sign ? "\ufffd" : ""));
}
