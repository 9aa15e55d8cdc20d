import { useEffect, useEffectEvent, useState } from "react";
import { messageOf } from "../api/client";
import { recoveries } from "./inbox";
import { useStore } from "./store";

export type Loaded<T> = { value?: T; error?: string; isLoading: boolean; reload: () => void };

/** Loads anew when `key` changes, and after an outage. The last value stays meanwhile, and beside an error. */
export function useLoaded<T>(key: string, load: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [round, setRound] = useState(0);
  const wanted = `${key} ${round} ${useStore(recoveries)}`;
  const [result, setResult] = useState<{ of?: string; value?: T; error?: string }>({});
  const begin = useEffectEvent(load);
  useEffect(() => {
    const leaving = new AbortController();
    begin(leaving.signal).then(
      (value) => leaving.signal.aborted || setResult({ of: wanted, value }),
      (error) => leaving.signal.aborted || setResult(({ value }) => ({ of: wanted, value, error: messageOf(error) })),
    );
    return () => leaving.abort();
  }, [wanted]);
  return { ...result, isLoading: result.of !== wanted, reload: () => setRound((round) => round + 1) };
}

export type Action = {
  run: (work: () => Promise<unknown>) => Promise<void>;
  clear: () => void;
  isRunning: boolean;
  error?: string;
};

/** Runs may overlap. It is running until the last has ended. */
export function useAction(): Action {
  const [running, setRunning] = useState(0);
  const [error, setError] = useState<string>();
  const clear = (): void => setError(undefined);
  const run = async (work: () => Promise<unknown>): Promise<void> => {
    clear();
    setRunning((count) => count + 1);
    try {
      await work();
    } catch (error) {
      setError(messageOf(error));
    }
    setRunning((count) => count - 1);
  };
  return { run, clear, isRunning: running > 0, error };
}
