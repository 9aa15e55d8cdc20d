import { type ReactNode, useEffect, useRef, useState } from "react";
import { withQuery } from "../api/address";
import { useStream } from "../api/link";
import type { Attention, Card, Event, Page, Problem } from "../api/types";
import { harmless } from "../ui/format";
import { fillsScreen, isCutByAgent, showsPartOf, textOf } from "./dialog";

/** From the transcript, the command that a dialog shows a part of. Nothing, unless just one open call fits. */
function useCommand(session: string, detail: string | null): string | undefined {
  const [bySeq, setBySeq] = useState<Record<number, Event>>({});
  const calls = withQuery(`/v1/sessions/${session}/events`, { types: "tool_call,tool_result", recent: 10 });
  // A call may be recorded only after its dialog has opened.
  useStream<Page | Problem>(detail ? calls : null, (page) => {
    const more = "events" in page ? page.events : [];
    setBySeq((known) => ({ ...known, ...Object.fromEntries(more.map((event) => [event.seq, event])) }));
  });
  if (!detail) return undefined;
  const events = Object.values(bySeq);
  const answered = new Set(events.map((event) => event.type === "tool_result" && event.call_id));
  const fitting = events.flatMap((event) => {
    if (event.type !== "tool_call" || event.truncated || answered.has(event.call_id)) return [];
    const command = (event.input as { command?: unknown } | null)?.command;
    return typeof command === "string" && showsPartOf(detail, command) ? [command] : [];
  });
  return fitting.length === 1 ? fitting[0] : undefined;
}

/** A phone draws no scroll bar until it is touched, so this says when there is more. */
function Scrolling({ text }: { text: string }): ReactNode {
  const box = useRef<HTMLPreElement>(null);
  const [overflows, setOverflows] = useState(false);
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const sizing = new ResizeObserver(() => setOverflows(element.scrollHeight > element.clientHeight + 1));
    sizing.observe(element);
    return () => sizing.disconnect();
  }, []);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <pre ref={box} tabIndex={0}>
        {harmless(text)}
      </pre>
      {overflows && <small>There is more: scroll to read all of it.</small>}
    </>
  );
}

/** What is asked, and a warning if that is not all of it. */
export function RequestText({ card, request }: { card: Card; request: Attention }): ReactNode {
  const { detail = "" } = request;
  const mayBeCut = isCutByAgent(request) || fillsScreen(request, card.rows ?? Infinity);
  const command = useCommand(card.id, mayBeCut ? detail : null);
  const text = textOf(request, command);
  return (
    <>
      {text && <Scrolling key={text} text={text} />}
      {mayBeCut && !command && (
        <p className="caution">
          {isCutByAgent(request)
            ? "The agent has cut this short. Read all of it in the terminal before you approve."
            : "This fills the terminal, so a part of it may be cut off."}
        </p>
      )}
    </>
  );
}
