import { ArrowLeft, Download } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useSearchParams } from "wouter";
import { conversationPath, onHost } from "../api/address";
import { api, body } from "../api/client";
import { Transcript } from "../conversation/Transcript";
import { showStarted } from "../inbox/NewSession";
import { useRights } from "../state/inbox";
import { useAction, useLoaded } from "../state/tasks";
import { cost, dotted, fromHome, harmless } from "../ui/format";
import { IconButton, Menu, Trouble } from "../ui/parts";

const FORMATS = { md: "Markdown", html: "HTML", json: "JSON" };

async function download(conversation: string, format: string): Promise<void> {
  const params = { path: { conversation }, query: { format } };
  const href = URL.createObjectURL(
    await body(api.GET("/v1/conversations/{conversation}/export", { params, parseAs: "blob" })),
  );
  Object.assign(document.createElement("a"), { href, download: `${conversation}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export default function PastView({ id }: { id: string }): ReactNode {
  const [[query], action, { mayManage }] = [useSearchParams(), useAction(), useRights()];
  const [at, worker] = ["at", "worker"].map((name) => query.get(name) ?? undefined);
  const own = { params: { path: { conversation: id } } };
  const summary = useLoaded(id, (signal) =>
    body(api.GET("/v1/conversations/{conversation}", { ...own, signal })),
  ).value;
  const resume = async (): Promise<void> =>
    showStarted(await body(api.POST("/v1/conversations/{conversation}/resume", own)));
  const facts = summary
    ? [summary.agent, summary.model, cost(summary), summary.cwd && onHost(summary, fromHome(summary.cwd))]
    : [];
  return (
    <>
      <header className="bar ruled">
        <IconButton
          icon={ArrowLeft}
          label="Back"
          onClick={() => (history.length > 1 ? history.back() : location.assign("/history"))}
        />
        <hgroup>
          <h1>{harmless(summary?.name ?? summary?.title ?? "Conversation")}</h1>
          <p className="facts">
            {summary?.parent && <Link href={conversationPath(summary, summary.parent)}>Its parent</Link>}
            <span>{dotted(facts)}</span>
          </p>
        </hgroup>
        {summary?.session ? (
          <Link className="button" href={`/s/${summary.session}`}>
            Open
          </Link>
        ) : (
          mayManage && (
            <button
              type="button"
              className="primary"
              disabled={!summary || action.isRunning}
              onClick={() => action.run(resume)}
            >
              Resume
            </button>
          )
        )}
        <Menu icon={Download} label="Export">
          {Object.entries(FORMATS).map(([format, label]) => (
            <button key={format} type="button" onClick={() => action.run(() => download(id, format))}>
              {label}
            </button>
          ))}
          <small>Obvious secrets are masked.</small>
        </Menu>
      </header>
      <Trouble>{action.error}</Trouble>
      <Transcript
        key={`${at} ${worker}`}
        source={{ of: "conversation", id, at, worker }}
        marked={Number(query.get("seq")) || undefined}
      />
    </>
  );
}
