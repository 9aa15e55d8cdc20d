import { useSyncExternalStore } from "react";
import { onHost } from "../api/address";
import { api, body, messageOf } from "../api/client";
import { Link } from "../api/link";
import type { Access, Card, Inbox } from "../api/types";
import { keepOnlyOf, Store, useStore } from "./store";

/** Null until the daemon has first answered. */
export const cards = new Store<ReadonlyMap<string, Card> | null>(null);
/** Why the daemon is out of reach, if it is. */
export const outage = new Store<string | null>(null);
/** Counts the outages that have ended. */
export const recoveries = new Store(0);
export const access = new Store<Access | null>(null);

/** Returns what ends it. */
export function followInbox(): () => void {
  let isFirst = true;
  const link = new Link({
    target() {
      isFirst = true;
      body(api.GET("/v1/access")).then(
        (own) => access.set(own),
        () => {},
      );
      return "/v1/inbox";
    },
    onText(text) {
      const news: Inbox = JSON.parse(text);
      const all = new Map(isFirst ? [] : cards.get());
      for (const card of news.cards) all.set(card.id, card);
      for (const id of news.gone) all.delete(id);
      if (isFirst) keepOnlyOf(all);
      isFirst = false;
      cards.set(all);
      if (outage.get() === null) return;
      outage.set(null);
      recoveries.set(recoveries.get() + 1);
    },
    onDown: (error) => outage.set(error ? messageOf(error) : "The connection was lost."),
  });
  return () => {
    link.close();
    for (const store of [cards, access, outage]) store.set(null);
  };
}

/** By its id or its name. Null if there is none, and undefined while that is not known. */
export function useCard(wanted: string): Card | null | undefined {
  return useSyncExternalStore(cards.subscribe, () => {
    const all = cards.get();
    return all
      ? (all.get(wanted) ?? [...all.values()].findLast((card) => onHost(card, card.name) === wanted) ?? null)
      : undefined;
  });
}

export type Rights = { mayDrive: boolean; mayManage: boolean; isOwner: boolean };

export function useRights(): Rights {
  const grant = useStore(access)?.grant;
  const mayDrive = !grant?.read_only;
  return { mayDrive, mayManage: mayDrive && !grant?.session, isOwner: grant?.kind === "device" };
}

export function hasEnded(card: Card): boolean {
  return card.activity === "exited";
}

export function isAsleep(card: Card): boolean {
  return card.activity === "asleep";
}

export function isAwake(card: Card): boolean {
  return !hasEnded(card) && !isAsleep(card);
}

export function isBusy(card: Card): boolean {
  return card.activity === "working" || card.activity === "stalled";
}

export function needsPerson(card: Card): boolean {
  return card.attention != null && card.attention.kind !== "warning";
}

export type Sections = { waiting: Card[]; projects: [string, Card[]][]; asleep: Card[]; ended: Card[] };

/** Within a project they keep their places, so that nothing moves under a finger as agents work. */
export function sectionsOf(all: ReadonlyMap<string, Card> | null): Sections {
  const [waiting, asleep, ended] = [[] as Card[], [] as Card[], [] as Card[]];
  const projects = new Map<string, Card[]>();
  for (const card of all?.values() ?? []) {
    if (needsPerson(card)) waiting.push(card);
    else if (isAsleep(card)) asleep.push(card);
    else if (hasEnded(card)) ended.push(card);
    else projects.set(onHost(card, card.project), [card, ...(projects.get(onHost(card, card.project)) ?? [])]);
  }
  const byTime = (one: Card, other: Card): number => Date.parse(one.since) - Date.parse(other.since);
  return {
    waiting: waiting.sort(byTime),
    projects: [...projects].sort(([one], [other]) => (one < other ? -1 : 1)),
    asleep: asleep.sort(byTime).reverse(),
    ended: ended.sort(byTime).reverse(),
  };
}

export function inOrder({ waiting, projects, asleep }: Sections): Card[] {
  return [...waiting, ...projects.flatMap(([, own]) => own), ...asleep];
}
