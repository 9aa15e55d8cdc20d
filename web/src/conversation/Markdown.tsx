// Tokens become elements, and never HTML. So a transcript can neither run nor fetch anything.

import { Check, Copy } from "lucide-react";
import MarkdownIt, { type Token } from "markdown-it";
import { createElement, Fragment, memo, type ReactNode, useState } from "react";
import { harmless } from "../ui/format";
import { onDemand } from "../ui/onDemand";
import { IconButton } from "../ui/parts";

/** Loading the highlighter takes as long as drawing a screenful, which comes first. */
const DRAWING_MS = 200;

const Highlighted = onDemand(
  async () => {
    await new Promise((resolve) => setTimeout(resolve, DRAWING_MS));
    return import("./Highlighted");
  },
  ({ code }) => code,
);

/** Code points. Longer ones would hold the page up. */
const LONGEST_PARSED = 100_000;
const LONGEST_HIGHLIGHTED = 8000;

const parser = MarkdownIt({ linkify: true, breaks: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

export function Code({ code, language }: { code: string; language: string }): ReactNode {
  const [isCopied, setIsCopied] = useState(false);
  const copy = (): Promise<void> => navigator.clipboard.writeText(code).then(() => setIsCopied(true));
  return (
    <div className="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <pre tabIndex={0}>
        {language && code.length < LONGEST_HIGHLIGHTED ? <Highlighted code={code} language={language} /> : code}
      </pre>
      <IconButton icon={isCopied ? Check : Copy} label="Copy" onClick={copy} onBlur={() => setIsCopied(false)} />
    </div>
  );
}

function link(url: string, children: ReactNode[]): ReactNode {
  return createElement("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

function leaf(token: Token): ReactNode {
  switch (token.type) {
    case "inline":
      return render(token.children ?? []);
    case "fence":
    case "code_block":
      return <Code code={token.content.replace(/\n$/, "")} language={token.info.trim().split(/\s/)[0] ?? ""} />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return link(String(token.attrGet("src")), [`[image: ${token.content || token.attrGet("src")}]`]);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return createElement(token.tag);
    default:
      // Again, since entities have been decoded.
      return harmless(token.content);
  }
}

function branch(token: Token, children: ReactNode[]): ReactNode {
  if (token.hidden) return createElement(Fragment, null, ...children);
  if (token.tag === "a") return link(String(token.attrGet("href")), children);
  // The page's own headings stay above a message's.
  const tag = /^h\d$/.test(token.tag) ? "h2" : token.tag;
  const align = /left|right|center/.exec(String(token.attrGet("style")))?.[0];
  return createElement(
    tag,
    { className: align ?? token.tag, start: token.attrGet("start"), tabIndex: tag === "table" ? 0 : undefined },
    ...children,
  );
}

function render(tokens: Token[]): ReactNode {
  const open: { token: Token; siblings: ReactNode[] }[] = [];
  let nodes: ReactNode[] = [];
  for (const token of tokens) {
    const parent = token.nesting < 0 ? open.pop() : undefined;
    if (token.nesting > 0) {
      open.push({ token, siblings: nodes });
      nodes = [];
    } else if (parent) {
      parent.siblings.push(branch(parent.token, nodes));
      nodes = parent.siblings;
    } else nodes.push(leaf(token));
  }
  return createElement(Fragment, null, ...nodes);
}

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const safe = harmless(text);
  return (
    <div className="prose">
      {safe.length > LONGEST_PARSED ? <p className="plain">{safe}</p> : render(parser.parse(safe, {}))}
    </div>
  );
});
