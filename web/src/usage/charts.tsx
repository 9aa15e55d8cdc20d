import { type ReactNode, useState } from "react";
import type { Row, Spend } from "../api/types";
import { compact, cost, tokensOf } from "../ui/format";

export type Measure = "cost" | "tokens";

const MOST_RANKED = 12;

function amount(spend: Spend | undefined, measure: Measure): number {
  return spend ? (measure === "cost" ? (spend.cost_usd ?? 0) : tokensOf(spend)) : 0;
}

/** The next number that makes a good top for an axis. */
function roundUp(most: number): number {
  const power = 10 ** Math.floor(Math.log10(most || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * power >= most) ?? 10) * power;
}

function dayLabel(day: string): string {
  return new Date(`${day}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

export function Days({ days, rows, measure }: { days: string[]; rows: Row[]; measure: Measure }): ReactNode {
  const byDay = new Map(rows.map((row) => [row.key, row]));
  const [pointed, setPointed] = useState<string>();
  const top = roundUp(Math.max(...rows.map((row) => amount(row, measure))));
  const words = (day: string): string => {
    const row = byDay.get(day);
    return `${dayLabel(day)}: ${row?.requests ? `${cost(row)}, ${compact(tokensOf(row))} tokens` : "nothing"}`;
  };
  const tick = (value: number): string => (measure === "cost" ? `$${Number(value.toPrecision(3))}` : compact(value));
  return (
    <section className="panel">
      <h2>
        By day <span>{words(pointed ?? days.at(-1) ?? "")}</span>
      </h2>
      <div className="chart">
        <div className="scale" aria-hidden>
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{tick(value)}</span>
          ))}
        </div>
        <div className={days.length > 60 ? "bars dense" : "bars"} onPointerLeave={() => setPointed(undefined)}>
          {days.map((day) => (
            <div key={day} role="img" aria-label={words(day)} onPointerEnter={() => setPointed(day)}>
              <div style={{ height: `${(100 * amount(byDay.get(day), measure)) / top}%` }} />
            </div>
          ))}
        </div>
        <div className="dates" aria-hidden>
          {[days[0], days[days.length >> 1], days.at(-1)].map((day) => day && <span key={day}>{dayLabel(day)}</span>)}
        </div>
      </div>
    </section>
  );
}

type RankingProps = { title: string; rows: Row[]; measure: Measure; label?: (key: string) => string };

export function Ranking({ title, rows, measure, label = (key) => key }: RankingProps): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  const ranked = rows.toSorted((one, other) => amount(other, measure) - amount(one, measure));
  const most = amount(ranked[0], measure) || 1;
  return (
    <section className="panel">
      <h2>{title}</h2>
      <ul className="ranking">
        {ranked.slice(0, showsAll ? undefined : MOST_RANKED).map((row) => (
          <li key={row.key}>
            <span title={row.key}>{label(row.key)}</span>
            <span className="figure">{compact(tokensOf(row))}</span>
            <b>{cost(row)}</b>
            <div style={{ width: `${(100 * amount(row, measure)) / most}%` }} />
          </li>
        ))}
      </ul>
      {!showsAll && ranked.length > MOST_RANKED && (
        <button type="button" className="quiet" onClick={() => setShowsAll(true)}>
          Show all {ranked.length}
        </button>
      )}
    </section>
  );
}
