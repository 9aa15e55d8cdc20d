// Tells cotter which conversation OpenCode is in, and what it is doing. Its terminal says neither.
import { spawnSync } from "node:child_process";

const tell = (...signals) => {
  const program = process.env.COTTER_PROGRAM;
  if (!program) return;
  spawnSync(program, ["hook", "opencode"], { input: JSON.stringify({ signals }), stdio: ["pipe", "ignore", "ignore"] });
};

export const Cotter = async () => {
  const subagents = new Set();
  // Open dialogs, oldest first. A subagent's are shown in its parent.
  const requests = new Map();
  let current;
  let state = "idle";
  let told;

  const say = () => {
    const [id, blocked] = requests.entries().next().value ?? [];
    if (told === (id ?? state)) return;
    told = id ?? state;
    tell({ said: blocked ? { blocked } : state });
  };

  return {
    "tool.execute.before": async () => tell("may_ask"),
    event: async ({ event: { type, properties: about } }) => {
      if (type === "session.created" || type === "session.updated") {
        if (about.info.parentID) subagents.add(about.info.id);
      } else if (type === "permission.asked") {
        const subject = about.metadata?.command ?? about.patterns.join(" ");
        requests.set(about.id, { kind: "approval", reason: `${about.permission}: ${subject}`.slice(0, 500) });
      } else if (type === "question.asked") {
        requests.set(about.id, { kind: "input", reason: about.questions[0]?.question?.slice(0, 500) });
      } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        requests.delete(about.requestID);
      } else if (type === "session.status" && !subagents.has(about.sessionID)) {
        if (about.status.type !== "idle") {
          if (current !== about.sessionID || state !== "working") tell({ bound: { id: about.sessionID } });
          [current, state] = [about.sessionID, "working"];
        } else if (about.sessionID === current) {
          state = "done";
          requests.clear();
        }
      }
      if (current) say();
    },
  };
};
