import type { ReactNode } from "react";
import "../styles/diff.css";
import { harmless } from "./format";

export type DiffLine = { kind: "added" | "removed" | "same" | "note"; text: string; number?: number };

const LONGEST_LINE = 2000;
const SIGNS = { added: "+", removed: "−", same: "", note: "" };

/** The lines of a unified diff from its first hunk on, or of a patch in Codex's own form. */
export function linesOf(patch: string): DiffLine[] {
  let number: number | undefined;
  const lineOf = (line: string): DiffLine => {
    const kind = ({ "+": "added", "-": "removed", " ": "same" } as const)[line.charAt(0)];
    if (kind)
      return { kind, text: line.slice(1), number: kind === "removed" || number === undefined ? undefined : number++ };
    number = Number(/^@@ \S+ \+(\d+)/.exec(line)?.[1]) || number;
    return { kind: "note", text: line };
  };
  return patch.replace(/\n$/, "").split("\n").map(lineOf);
}

export function DiffRow({ line: { kind, text, number } }: { line: DiffLine }): ReactNode {
  return (
    <div className={`diff-line ${kind}`}>
      <span className="number">{number}</span>
      <span className="sign">{SIGNS[kind]}</span>
      <span>{harmless(text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text.replace(/\r$/, ""))}</span>
    </div>
  );
}

export function Tally({ lines }: { lines: DiffLine[] }): ReactNode {
  const count = (kind: DiffLine["kind"]): number => lines.filter((line) => line.kind === kind).length;
  return (
    <span className="tally">
      <span className="added">+{count("added")}</span> <span className="removed">−{count("removed")}</span>
    </span>
  );
}
