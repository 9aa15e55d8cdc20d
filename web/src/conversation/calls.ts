// What a tool call is about, told from its input. Agents name the same fields differently.

import { diffLines } from "diff";
import { type DiffLine, linesOf } from "../ui/Diff";

type Fields = Record<string, unknown>;

const SUBJECTS = ["command", "cmd", "filepath", "files", "pattern", "path", "url", "query", "description", "subject"];

function fieldsOf(input: unknown): Fields {
  const entries = typeof input === "object" && input ? Object.entries(input) : [];
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase().replaceAll("_", ""), value]));
}

function textOf(value: unknown): string | undefined {
  if (Array.isArray(value) && value.every((word) => typeof word === "string")) return value.join(" ");
  return typeof value === "string" ? value : undefined;
}

export function subjectOf(input: unknown): string {
  const fields = fieldsOf(input);
  return textOf(input) ?? SUBJECTS.map((name) => textOf(fields[name])).find(Boolean) ?? "";
}

export function startsSubagent(input: unknown): boolean {
  return "subagenttype" in fieldsOf(input);
}

export function codeOf(input: unknown): { code: string; language: string } {
  const fields = fieldsOf(input);
  const command = textOf(fields.command ?? fields.cmd);
  if (command) return { code: command, language: "bash" };
  return typeof input === "string"
    ? { code: input, language: "" }
    : { code: JSON.stringify(input, null, 2), language: "json" };
}

function replacement(edit: unknown): DiffLine[] {
  const fields = fieldsOf(edit);
  const isWrite = "filepath" in fields || "path" in fields;
  const before = textOf(fields.oldstring ?? fields.oldtext) ?? "";
  const after = textOf(fields.newstring ?? fields.newtext ?? (isWrite ? fields.content : undefined));
  if (after === undefined) return [];
  const whole = [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  const parts = diffLines(before, after, { ignoreNewlineAtEof: true, maxEditLength: 200 }) ?? whole;
  return parts.flatMap(({ value, added, removed }) => {
    const lines = value ? value.replace(/\n$/, "").split("\n") : [];
    return lines.map((text): DiffLine => ({ kind: added ? "added" : removed ? "removed" : "same", text }));
  });
}

/** Nothing, if the call changes no file. */
export function changesOf(input: unknown): DiffLine[] {
  const fields = fieldsOf(input);
  const patch = textOf(fields.diff ?? fields.patchtext ?? input);
  if (patch && /^(--- |\*\*\* Begin Patch)/.test(patch)) {
    return linesOf(patch.replace(/^--- .*\n\+\+\+ (.*)$/gm, "File: $1").replace(/^\*\*\* (Begin|End) Patch\n?/gm, ""));
  }
  const edits = Array.isArray(fields.edits) ? fields.edits : [input];
  const parts = edits.map(replacement);
  // A diff takes the place of the input, so it must hold all of it.
  if (parts.some((lines) => !lines.length)) return [];
  return parts.flatMap((lines, index) => (index ? [{ kind: "note", text: "⋯" } as const, ...lines] : lines));
}
