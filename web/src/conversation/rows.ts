import type { Event, EventOf } from "../api/types";

export type Row = {
  event: Event;
  /** These two are of a tool call. */
  result?: EventOf<"tool_result">;
  delegation?: EventOf<"delegation">;
};

/** A call is one row with what came of it. Of plans in a row, only the last is shown. */
export function rowsOf(events: Event[]): Row[] {
  const [rows, calls] = [[] as Row[], new Map<string, Row>()];
  let plan: Row | undefined;
  for (const event of events) {
    const call = "call_id" in event ? calls.get(event.call_id) : undefined;
    if (event.type === "tool_result" && call) {
      call.result = event;
    } else if (event.type === "delegation" && call) {
      call.delegation = event;
    } else if (event.type === "todos" && plan?.event.turn === event.turn) {
      plan.event = { ...event, seq: plan.event.seq };
    } else if (event.type !== "turn_end" || event.outcome !== "completed") {
      const row = { event };
      rows.push(row);
      if (event.type === "tool_call") calls.set(event.call_id, row);
      if (event.type === "todos") plan = row;
    }
  }
  return rows;
}

/** Whether the transcript has caught up with a reply that was streamed. */
export function isRecorded(reply: string, events: Event[]): boolean {
  const start = reply.trim().slice(0, 200);
  const latest = events.slice(events.findLastIndex((event) => event.type === "user") + 1);
  return (
    !start ||
    latest.some((event) => event.type === "turn_end" || (event.type === "assistant" && event.text.includes(start)))
  );
}
