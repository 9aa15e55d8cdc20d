import { useEffect, useEffectEvent, useState } from "react";
import { messageOf } from "../api/client";
import { outage } from "./inbox";
import { useStore } from "./store";

export type Loaded<T> = { value?: T; error?: string; isLoading: boolean; reload: () => void };

/** Loads anew when `key` changes, and after an outage. The last value stays meanwhile. */
export function useLoaded<T>(key: string, load: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [round, setRound] = useState(0);
  const wanted = `${key} ${round} ${useStore(outage) === null}`;
  const [result, setResult] = useState<{ of?: string; value?: T; error?: string }>({});
  const begin = useEffectEvent(load);
  useEffect(() => {
    const leaving = new AbortController();
    begin(leaving.signal).then(
      (value) => leaving.signal.aborted || setResult({ of: wanted, value }),
      (error) => leaving.signal.aborted || setResult({ of: wanted, error: messageOf(error) }),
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

export function useAction(): Action {
  const [state, setState] = useState<{ isRunning: boolean; error?: string }>({ isRunning: false });
  const run = async (work: () => Promise<unknown>): Promise<void> => {
    setState({ isRunning: true });
    try {
      await work();
      setState({ isRunning: false });
    } catch (error) {
      setState({ isRunning: false, error: messageOf(error) });
    }
  };
  return { ...state, run, clear: () => setState({ isRunning: false }) };
}
