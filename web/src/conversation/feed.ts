import { onHost, withQuery } from "../api/address";
import { api, body, messageOf, Refusal } from "../api/client";
import { Link } from "../api/link";
import type { Event, Page, Problem } from "../api/types";
import { cards } from "../state/inbox";
import { Store } from "../state/store";

export type Source = {
  of: "session" | "conversation";
  id: string;
  /** The call whose subagent is read. */
  worker?: string;
  /** A cursor to open at, in place of the end. */
  at?: string;
};

export type Loaded = {
  /** In order. */
  events: Event[];
  /** The last that came. */
  page?: Page;
  error?: string;
  hasEarlier: boolean;
  hasLater: boolean;
  /** Whether the last change put events before the others. */
  wasPrepended: boolean;
};

type Query = { after?: string; upto?: string; recent?: number; limit?: number; types?: string };

const TYPES = "user,assistant,reasoning,tool_call,tool_result,turn_end,compaction,todos,delegation,notice,error,reset";
/** Code points of a text, until all of it is asked for. */
const LIMIT = 6000;
const FIRST_MESSAGES = 40;
const EARLIER_MESSAGES = 150;

/** An event that comes again takes its own place, so nothing is ever there twice. */
function merge(events: Event[], event: Event): void {
  const index = events.findLastIndex((known) => known.seq <= event.seq);
  if (events[index]?.seq === event.seq) events[index] = event;
  else events.splice(index + 1, 0, event);
}

/** The part of a conversation that has been loaded, kept current from its cursor. */
export class Feed extends Store<Loaded> {
  private readonly source: Source;
  private cursor?: string;
  /** Of the first event, from where earlier ones are counted. */
  private start?: string;
  private link?: Link;
  private isPaging = false;

  constructor(source: Source) {
    super({ events: [], hasEarlier: true, hasLater: false, wasPrepended: false });
    this.source = source;
    this.cursor = source.at;
  }

  /** Returns what ends it. */
  follow(): () => void {
    this.link = new Link({
      target: (signal) => this.catchUp(signal),
      onText: (text) => {
        const page: Page | Problem = JSON.parse(text);
        if ("events" in page) this.append(page);
      },
      onDown: (error) => error && this.set({ ...this.get(), error: messageOf(error) }),
    });
    return () => this.link?.close();
  }

  async loadEarlier(): Promise<void> {
    const upto = this.start;
    if (this.isPaging || !upto || !this.get().hasEarlier) return;
    this.isPaging = true;
    const earlier = await this.readAll({ upto, recent: EARLIER_MESSAGES, limit: LIMIT }).catch(() => null);
    this.isPaging = false;
    if (!earlier || upto !== this.start || earlier[0]?.type === "reset") return;
    const events: Event[] = [];
    for (const event of [...earlier, ...this.get().events]) merge(events, event);
    this.start = earlier[0]?.cursor ?? upto;
    this.set({ ...this.get(), events, hasEarlier: this.start !== upto, wasPrepended: true });
  }

  loadLater(): void {
    if (!this.get().hasLater) return;
    this.set({ ...this.get(), hasLater: false });
    this.follow();
  }

  /** Fetches all of an event that was cut. */
  async complete({ seq, cursor, type }: Event): Promise<void> {
    const whole = (await this.readAll({ upto: cursor, recent: 1, types: type })).findLast((own) => own.seq === seq);
    this.set({
      ...this.get(),
      events: this.get().events.map((own) => (own.cursor === cursor && whole) || own),
      wasPrepended: false,
    });
  }

  images({ seq, cursor }: Event): Promise<string[]> {
    const after = this.get().events.findLast((own) => own.seq < seq)?.cursor;
    const params = {
      path: { conversation: onHost(this.owner(), this.get().page?.conversation?.id ?? "") },
      query: { upto: cursor, after },
    };
    return body(api.GET("/v1/conversations/{conversation}/images", { params }));
  }

  owner(): { host?: string | null } {
    const { of, id } = this.source;
    return { host: of === "session" ? cards.get()?.get(id)?.host : id.match(/^(.*):/)?.[1] };
  }

  private onward(): Query {
    // Until there is a conversation, there is no end to count back from.
    const isPlaced = this.cursor && (this.get().page?.conversation || this.cursor === this.source.at);
    return { after: this.cursor, recent: isPlaced ? undefined : FIRST_MESSAGES, limit: LIMIT };
  }

  private read(asked: Query, signal?: AbortSignal): Promise<Page> {
    const { of, id, worker } = this.source;
    const query = { types: TYPES, ...asked, worker, wait: "none" as const };
    return of === "session"
      ? body(api.GET("/v1/sessions/{session}/events", { params: { path: { session: id }, query }, signal }))
      : body(
          api.GET("/v1/conversations/{conversation}/events", { params: { path: { conversation: id }, query }, signal }),
        );
  }

  private async readAll(query: Query): Promise<Event[]> {
    const page = await this.read(query);
    return page.more
      ? [...page.events, ...(await this.readAll({ ...query, recent: undefined, after: page.cursor }))]
      : page.events;
  }

  /** Returns where the rest streams from, if more is wanted. */
  private async catchUp(signal: AbortSignal): Promise<string | null> {
    const page = await this.read(this.onward(), signal).catch((error: unknown) => {
      if (error instanceof Refusal && ["stale_cursor", "invalid"].includes(error.code)) this.cursor = undefined;
      throw error;
    });
    this.append(page);
    if (page.more && this.source.at) this.set({ ...this.get(), hasLater: true });
    if (page.more ? this.source.at : page.status.activity === "exited") return null;
    const { of, id, worker } = this.source;
    return withQuery(`/v1/${of}s/${encodeURIComponent(id)}/events`, { ...this.onward(), types: TYPES, worker });
  }

  private append(page: Page): void {
    let { events, hasEarlier } = this.get();
    events = page.events.length ? [...events] : events;
    for (const event of page.events) {
      if (event.type === "reset") [events, hasEarlier, this.start] = [[], true, undefined];
      else {
        merge(events, event);
        this.start ??= event.cursor;
      }
    }
    this.cursor = page.cursor;
    this.set({ ...this.get(), events, hasEarlier, page, error: undefined, wasPrepended: false });
  }
}
