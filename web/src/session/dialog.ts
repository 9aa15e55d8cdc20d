// What a card makes of a dialog, which was written for a terminal.

import type { Attention } from "../api/types";

export type Option = { shown: string; number: number };

export type Offer = {
  /** Whether Approve and Deny are offered. */
  isApproval: boolean;
  options: Option[];
  takesWords: boolean;
  canDismiss: boolean;
};

/** The agents' own entries that only open a field, which the card has itself. */
const OPENS_FIELD = /^(type something( else)?|type your own answer|none of the above|other|enter a custom \w+)[.…]*$/i;
const LEAVES_QUESTION = /^chat about this$/i;
/** Approve and Deny stand for these. */
const PLAIN = /^(yes|no|allow once|reject)$|^no\b|^yes, proceed/i;
const ASKS_FOR_TRUST = /^(do you )?trust\b/i;
const NAMED_KEY = / \((esc|enter|tab|(shift|ctrl|alt)\+\w+)\)$/i;
const LETTER_KEY = / \([a-z]\)$/;
const QUESTION_TABS = /^(Ask( {2}| · ).*|.* {2}.*Submit\W*)\n/;
const CUT_MARK = /^\[… \d+ lines\]|^\.\.\. .*\d+ lines? hidden/m;
const LONGEST_HEADING = 60;

export function isHeldByDraft({ reason }: Attention): boolean {
  return reason === "text in the input box holds up a prompt";
}

export function offerOf(request: Attention): Offer {
  const { kind, reason, detail, options: labels = [], takes_several } = request;
  // Its own options say more than Approve and Deny, and there is no turn to take words.
  const isApproval = kind === "approval" && !(ASKS_FOR_TRUST.test(reason) && labels.length > 0);
  const isQuestion = kind === "input";
  // An agent puts its own entry after the model's, which may have the same words.
  const field = labels.findLastIndex((label) => OPENS_FIELD.test(label));
  const options = labels.flatMap((label, index) => {
    if (index === field || LEAVES_QUESTION.test(label) || (isApproval && PLAIN.test(label))) return [];
    // In a question, "(a)" may be all that tells two options apart.
    const shown = (isQuestion ? label : label.replace(LETTER_KEY, "")).replace(NAMED_KEY, "");
    return [{ shown, number: index + 1 }];
  });
  const hasDialog = Boolean(detail || labels.length);
  const asksInWords = hasDialog ? field >= 0 && !takes_several : !isHeldByDraft(request);
  return { isApproval, options, takesWords: isApproval || asksInWords, canDismiss: isQuestion && hasDialog };
}

/** A terminal breaks lines where it likes. */
function squeezed(text: string): string {
  return text.replace(/\s/g, "");
}

export function shows(detail: string, text: string): boolean {
  return squeezed(detail).includes(squeezed(text));
}

/** Whether a dialog has the start or the end of `text`. */
export function showsPartOf(detail: string, text: string): boolean {
  return [squeezed(text).slice(0, 40), squeezed(text).slice(-40)].some((part) => shows(detail, part));
}

export function isCutByAgent({ kind, detail = "" }: Attention): boolean {
  return kind === "approval" && CUT_MARK.test(detail);
}

/** Its start may have scrolled off. Blank lines and hints take up the rest of the screen. */
export function fillsScreen({ kind, detail = "", options = [] }: Attention, rows: number): boolean {
  return kind === "approval" && detail.split("\n").length + options.length >= rows * 0.7;
}

/** All that is known beyond the heading. That is cut, and nobody must approve what they cannot see. */
export function textOf({ kind, reason, detail = "" }: Attention, command?: string): string {
  const shown = (kind === "input" ? detail.replace(QUESTION_TABS, "") : detail).trim();
  const fitsHeading = reason.length <= LONGEST_HEADING && !reason.includes("\n");
  const whole = command ?? (fitsHeading ? "" : reason);
  if (!shows(shown, whole.replace(/^approve \S+: |…$/g, "")))
    return shown ? `${whole}\n\n── In the terminal ──\n${shown}` : whole;
  const [first, ...rest] = shown.split("\n");
  return fitsHeading && first === reason ? rest.join("\n") : shown;
}
