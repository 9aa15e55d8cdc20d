import { ChevronRight, FileCheck, FolderX, GitBranch, RefreshCw } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { VList } from "virtua";
import { api, body, ofSession } from "../api/client";
import type { Card } from "../api/types";
import { useLoaded } from "../state/tasks";
import { type DiffLine, DiffRow, linesOf, Tally } from "../ui/Diff";
import { counted, harmless } from "../ui/format";
import { Awaited, Empty, IconButton } from "../ui/parts";

type File = { name: string; remark?: string; lines: DiffLine[] };

const REMARKS: [RegExp, string][] = [
  [/^new file/m, "new"],
  [/^deleted file/m, "deleted"],
  [/^rename from/m, "renamed"],
  [/^Binary files/m, "binary"],
  [/^new mode/m, "mode changed"],
];

function fileOf(part: string): File {
  const start = part.search(/^@@ /m);
  const head = start < 0 ? part : part.slice(0, start);
  const name = /\nrename to (.*)/.exec(head)?.[1] ?? /^"?a\/(.*?)"? "?b\/\1"?\n/.exec(head)?.[1] ?? head.split("\n")[0];
  const remark = REMARKS.flatMap(([sign, words]) => (sign.test(head) ? [words] : [])).join(", ");
  return { name: name ?? "", remark, lines: start < 0 ? [] : linesOf(part.slice(start)) };
}

function Files({ files }: { files: File[] }): ReactNode {
  const [folded, setFolded] = useState<string[]>([]);
  const rows = useMemo(
    () => files.flatMap((file): (File | DiffLine)[] => (folded.includes(file.name) ? [file] : [file, ...file.lines])),
    [files, folded],
  );
  const toggle = ({ name }: File): void =>
    setFolded(folded.includes(name) ? folded.filter((own) => own !== name) : [...folded, name]);
  return (
    <VList className="scroll" data={rows} tabIndex={0} role="region" aria-label="Changed files">
      {(row, index) =>
        "name" in row ? (
          <button
            key={index}
            type="button"
            className="diff-file"
            aria-expanded={!folded.includes(row.name)}
            onClick={() => toggle(row)}
          >
            <ChevronRight className="chevron" />
            <b>{harmless(row.name)}</b> <span>{row.remark}</span> <Tally lines={row.lines} />
          </button>
        ) : (
          <DiffRow key={index} line={row} />
        )
      }
    </VList>
  );
}

export default function Changes({ card }: { card: Card }): ReactNode {
  const loaded = useLoaded(`${card.activity} ${card.last_line}`, async (signal) => {
    const changes = await body(api.GET("/v1/sessions/{session}/changes", { ...ofSession(card.id), signal }));
    return { ...changes, files: `\n${changes.patch}`.split("\ndiff --git ").slice(1).map(fileOf) };
  });
  return (
    <Awaited loaded={loaded}>
      {({ is_repository, branch, files, truncated }) =>
        is_repository ? (
          <>
            <div className="toolbar">
              <GitBranch />
              <p>
                <b>{branch ?? "No branch"}</b> {counted(files.length, "file")} changed
                {truncated && ", and more past the first 4 MiB"}
              </p>
              <Tally lines={files.flatMap((file) => file.lines)} />
              <IconButton icon={RefreshCw} label="Refresh" onClick={loaded.reload} />
            </div>
            {files.length ? (
              <Files files={files} />
            ) : (
              <Empty icon={FileCheck} title="Nothing has changed since the last commit" />
            )}
          </>
        ) : (
          <Empty icon={FolderX} title="This folder is not in a git repository" />
        )
      }
    </Awaited>
  );
}
