import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { useSearchParams } from "wouter";
import { api, body } from "../api/client";
import type { Report } from "../api/types";
import { Reading } from "../history/Reading";
import { useLoaded } from "../state/tasks";
import "../styles/pages.css";
import { compact, cost, counted, lastPart, moment, tokensOf } from "../ui/format";
import { Awaited, Choices, Empty, Trouble } from "../ui/parts";
import { Days, type Measure, Ranking } from "./charts";

type Figures = { days: string[]; byDay: Report; byModel: Report; byProject: Report; notes: string[] };

const SPANS: [string, string][] = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "Year"],
];
const MEASURES: [Measure, string][] = [
  ["cost", "Cost"],
  ["tokens", "Tokens"],
];

async function load(count: number, signal: AbortSignal): Promise<Figures> {
  const now = new Date();
  const midnight = (index: number): Date =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - count + 1 + index);
  const days = Array.from({ length: count }, (_, index) => {
    const day = midnight(index);
    return new Date(Date.UTC(day.getFullYear(), day.getMonth(), day.getDate())).toISOString().slice(0, 10);
  });
  const query = { since: midnight(0).toISOString(), tz: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const ask = (by: "day" | "model" | "project") =>
    body(api.GET("/v1/usage", { params: { query: { ...query, by, all_hosts: true } }, signal }));
  const [byDay, byModel, byProject] = await Promise.all([ask("day"), ask("model"), ask("project")]);
  return { days, byDay: byDay.found, byModel: byModel.found, byProject: byProject.found, notes: byDay.notes };
}

function Totals({ report: { total } }: { report: Report }): ReactNode {
  const read = total.input + total.cache_read + total.cache_write;
  const tiles = {
    "At list prices": cost(total),
    Tokens: compact(tokensOf(total)),
    Requests: compact(total.requests),
    "Input from cache": `${Math.floor((100 * total.cache_read) / (read || 1))}%`,
  };
  return (
    <dl className="tiles">
      {Object.entries(tiles).map(([label, figure]) => (
        <div key={label} className="panel">
          <dt>{label}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}

function Remarks({ report: { limits, unpriced_models, unrecorded } }: { report: Report }): ReactNode {
  const current = limits.filter(({ resets_at }) => !resets_at || Date.parse(resets_at) > Date.now());
  const remarks = [
    ...current.map(
      ({ agent, used_percent, resets_at }) =>
        `${agent} has used ${Math.round(used_percent)}% of a plan limit${resets_at ? ` that resets ${moment(resets_at)}` : ""}.`,
    ),
    unpriced_models.length > 0 &&
      `No price is known for ${unpriced_models.join(", ")}, so costs with + are incomplete.`,
    unrecorded > 0 && `No usage is recorded for ${counted(unrecorded, "conversation")}.`,
  ];
  return <p className="byline">{remarks.filter(Boolean).join(" ")}</p>;
}

export default function UsageView(): ReactNode {
  const [query, setQuery] = useSearchParams();
  const days = SPANS.find(([span]) => span === query.get("days"))?.[0] ?? "30";
  const measure: Measure = query.get("measure") === "tokens" ? "tokens" : "cost";
  const loaded = useLoaded(days, (signal) => load(Number(days), signal));
  const choose = (change: object): void => setQuery({ days, measure, ...change }, { replace: true });
  return (
    <>
      <header className="bar">
        <h1>Usage</h1>
      </header>
      <div className="scroll">
        <div className="column wide stack">
          <div className="spread">
            <Choices label="Period" options={SPANS} value={days} onChange={(days) => choose({ days })} />
            <Choices label="Measure" options={MEASURES} value={measure} onChange={(measure) => choose({ measure })} />
          </div>
          <Awaited loaded={loaded} meanwhile={<Reading />}>
            {({ days, byDay, byModel, byProject, notes }) => (
              <>
                <Trouble>{notes[0]}</Trouble>
                {byDay.total.requests ? (
                  <>
                    <Totals report={byDay} />
                    <Days days={days} rows={byDay.rows} measure={measure} />
                    <div className="halves">
                      <Ranking title="By model" rows={byModel.rows} measure={measure} />
                      <Ranking title="By project" rows={byProject.rows} measure={measure} label={lastPart} />
                    </div>
                  </>
                ) : (
                  <Empty icon={ChartColumn} title="No usage in this period" />
                )}
                <Remarks report={byDay} />
              </>
            )}
          </Awaited>
        </div>
      </div>
    </>
  );
}
