import { type ReactNode, useEffect, useState } from "react";
import { api, body } from "../api/client";

/** Shown while a question waits for transcripts to be read, which the first one does. */
export function Reading(): ReactNode {
  const [progress, setProgress] = useState<{ done: number; total: number }>();
  useEffect(() => {
    const timer = setInterval(() => body(api.GET("/v1/index")).then(setProgress, () => {}), 700);
    return () => clearInterval(timer);
  }, []);
  return progress?.total ? (
    <label>
      Reading transcripts… <progress value={progress.done} max={progress.total} />
    </label>
  ) : (
    "Loading…"
  );
}
