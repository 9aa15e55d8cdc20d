import { History, Search, SearchX } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { VList } from "virtua";
import { Link, useSearchParams } from "wouter";
import { conversationPath, withQuery } from "../api/address";
import { api, body } from "../api/client";
import type { Hit, Summary } from "../api/types";
import { hasTouch } from "../state/device";
import { useLoaded } from "../state/tasks";
import "../styles/pages.css";
import { cost, counted, dotted, harmless, lastPart, moment } from "../ui/format";
import { Awaited, Empty, Trouble } from "../ui/parts";
import { Reading } from "./Reading";

const PAGE = 200;
const MOST_HITS = 10_000;
const TYPING_MS = 150;
const KINDS: Record<string, string> = {
  user: "prompt",
  assistant: "answer",
  tool_call: "tool call",
  tool_result: "tool output",
};

function Past({ summary }: { summary: Summary }): ReactNode {
  const { id, name, title, agent, project, branch, messages, updated_at, running } = summary;
  const facts = [
    moment(updated_at),
    summary.host,
    agent,
    project && lastPart(project),
    branch,
    counted(messages, "message"),
  ];
  return (
    <Link href={conversationPath(summary, id)} className="entry">
      <b>{harmless(name ?? title ?? "Untitled")}</b>
      <span className="figure">{cost(summary)}</span>
      <span className="facts">
        {running && <span className="status ready">Running</span>}
        <span>{dotted(facts)}</span>
      </span>
    </Link>
  );
}

function Found({ hit }: { hit: Hit }): ReactNode {
  const points = [...hit.snippet];
  const cuts = [0, ...hit.highlights.flat(), points.length];
  const part = (index: number): string => harmless(points.slice(cuts[index], cuts[index + 1]).join(""));
  const facts = [
    hit.time && moment(hit.time),
    hit.host,
    hit.agent,
    hit.cwd && lastPart(hit.cwd),
    hit.worker && "subagent",
    KINDS[hit.type],
  ];
  return (
    <Link
      href={withQuery(conversationPath(hit, hit.worker ?? hit.conversation), {
        at: hit.cursor,
        seq: hit.seq,
      })}
      className="entry"
    >
      <b>{harmless(hit.title ?? "Untitled")}</b>
      <span className="snippet">
        {cuts.slice(1).map((end, index) => (index % 2 ? <mark key={end}>{part(index)}</mark> : part(index)))}
      </span>
      <span className="facts">
        <span>{dotted(facts)}</span>
      </span>
    </Link>
  );
}

function Results({ q }: { q: string }): ReactNode {
  const [limit, setLimit] = useState(PAGE);
  const loaded = useLoaded<{ found: (Summary | Hit)[]; notes: string[] }>(String(limit), (signal) =>
    q
      ? body(api.GET("/v1/search", { params: { query: { q, limit, all_hosts: true } }, signal }))
      : body(api.GET("/v1/conversations", { params: { query: { limit, all_hosts: true } }, signal })),
  );
  const nothing = q ? (
    <Empty icon={SearchX} title="Nothing holds those words">
      <p>All words must be in one message. Quotes make a phrase, and a last * a prefix.</p>
    </Empty>
  ) : (
    <Empty icon={History} title="There are no conversations yet" />
  );
  return (
    <Awaited loaded={loaded} meanwhile={<Reading />}>
      {({ found, notes }) => (
        <>
          <Trouble>{notes[0]}</Trouble>
          {found.length ? (
            <VList className="scroll results" data={found}>
              {(own, index) => (
                <div key={index} className="column">
                  {"snippet" in own ? <Found hit={own} /> : <Past summary={own} />}
                  {index === limit - 1 && (!q || limit < MOST_HITS) && (
                    <button type="button" onClick={() => setLimit(q ? Math.min(limit * 4, MOST_HITS) : limit * 4)}>
                      Show more
                    </button>
                  )}
                </div>
              )}
            </VList>
          ) : (
            nothing
          )}
        </>
      )}
    </Awaited>
  );
}

export default function HistoryView(): ReactNode {
  const [query, setQuery] = useSearchParams();
  const typed = query.get("q") ?? "";
  const [q, setQ] = useState(typed.trim());
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => void (hasTouch || field.current?.focus()), []);
  useEffect(() => {
    if (field.current && field.current.value !== typed) field.current.value = typed;
    const timer = setTimeout(() => setQ(typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <>
      <header className="bar">
        <h1>History</h1>
      </header>
      <search className="column search">
        <Search />
        <input
          ref={field}
          type="search"
          aria-label="Search all conversations"
          placeholder="Search every conversation"
          autoCapitalize="off"
          onChange={({ target }) => setQuery(target.value ? { q: target.value } : {}, { replace: true })}
        />
      </search>
      <Results key={q} q={q} />
    </>
  );
}
