import { navigate } from "wouter/use-browser-location";
import { stored } from "./store";

export type Theme = "auto" | "light" | "dark";

export const theme = stored<Theme>("theme", "auto");
export const hasTouch = matchMedia("(pointer: coarse)").matches;

type Policies = { createPolicy: (name: string, rules: object) => { createScriptURL: (url: string) => string } };

const rules = { createScriptURL: () => "/worker.js" };
const policy = (window as { trustedTypes?: Policies }).trustedTypes?.createPolicy("worker", rules) ?? rules;

/** It may be called again. `ready` alone would wait for ever for a worker that was refused. */
export async function startWorker(): Promise<ServiceWorkerRegistration> {
  await navigator.serviceWorker.register(policy.createScriptURL(""));
  return navigator.serviceWorker.ready;
}

export function fitToDevice(): void {
  const root = document.documentElement;
  const applyTheme = (): void => root.setAttribute("data-theme", theme.get());
  theme.subscribe(applyTheme);
  applyTheme();

  // On iOS a keyboard shrinks only the visual viewport.
  const follow = (): void => {
    if (!visualViewport || visualViewport.scale > 1.01) return;
    root.style.setProperty("--height", `${visualViewport.height}px`);
    root.style.setProperty("--top", `${visualViewport.offsetTop}px`);
  };
  for (const type of ["resize", "scroll"]) visualViewport?.addEventListener(type, follow);
  addEventListener("load", () => startWorker().catch(() => {}));
  navigator.serviceWorker?.addEventListener("message", ({ data }: MessageEvent<string>) => navigate(data));
}

export function deviceName(): string {
  const first = (names: string[]): string | undefined => names.find((name) => navigator.userAgent.includes(name));
  const system = first(["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]);
  return [first(["Firefox", "Edg", "Chrome", "Safari"])?.replace("Edg", "Edge"), system].filter(Boolean).join(" on ");
}
