import { type ReactNode, useEffect, useState } from "react";
import type { Activity, Card } from "../api/types";
import { needsPerson } from "../state/inbox";

const UNITS: [seconds: number, sign: string][] = [
  [86_400, "d"],
  [3600, "h"],
  [60, "m"],
];

/** It is drawn again only when its text would change. */
export function Elapsed({ since }: { since: string }): ReactNode {
  const [, setTicks] = useState(0);
  const seconds = Math.max(0, (Date.now() - Date.parse(since)) / 1000);
  const [unit, sign] = UNITS.find(([unit]) => seconds >= unit) ?? [1, "s"];
  useEffect(() => {
    // On whole seconds, so that all of them are drawn together.
    const delay = Math.floor(unit - (seconds % unit)) * 1000 + 1000 - (Date.now() % 1000);
    const timer = setTimeout(() => setTicks((ticks) => ticks + 1), delay);
    return () => clearTimeout(timer);
  });
  return <time dateTime={since}>{`${Math.floor(seconds / unit)}${sign}`}</time>;
}

const ACTIVITIES: Record<Activity, string> = {
  starting: "Starting",
  ready: "Ready",
  working: "Working",
  blocked: "Needs you",
  stalled: "Stalled",
  failed: "Failed",
  asleep: "Asleep",
  exited: "Ended",
  unreachable: "Unreachable",
};

export function Status({ card }: { card: Card }): ReactNode {
  const activity = needsPerson(card) ? "blocked" : card.activity;
  return (
    <span className={`status ${activity}`}>
      {ACTIVITIES[activity]} <Elapsed since={card.since} />
    </span>
  );
}
