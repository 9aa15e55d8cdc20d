import { Moon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, ofSession, Refusal } from "../api/client";
import type { Card } from "../api/types";
import { useRights } from "../state/inbox";
import { useAction } from "../state/tasks";
import { harmless } from "../ui/format";
import { Trouble } from "../ui/parts";

/** Above every view of a sleeping session. */
export function Asleep({ card }: { card: Card }): ReactNode {
  const [action, { mayDrive }] = [useAction(), useRights()];
  const [rerun, setRerun] = useState(false);
  const wake = async (): Promise<void> => {
    try {
      const body = { rerun, cotter: null, env: null, near: null };
      await api.POST("/v1/sessions/{session}/wake", { ...ofSession(card.id), body });
    } catch (error) {
      if (error instanceof Refusal && error.code === "needs_rerun") setRerun(true);
      else throw error;
    }
  };
  return (
    <>
      <div className="toolbar notice">
        <Moon />
        <p role="status">
          {rerun ? (
            <>
              It cannot go on where it was. This would run <code>{harmless(card.argv.join(" "))}</code> from its start.
            </>
          ) : (
            `This session is asleep.${card.agent && mayDrive ? " A prompt wakes it." : ""}`
          )}
        </p>
        {mayDrive && (
          // The second tap of a double one must not run a command.
          <button type="button" disabled={action.isRunning} onClick={({ detail }) => detail < 2 && action.run(wake)}>
            {rerun ? "Run again" : "Wake"}
          </button>
        )}
      </div>
      <Trouble>{action.error}</Trouble>
    </>
  );
}
