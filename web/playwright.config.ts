import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const PATIENCE = Number(process.env.PATIENCE ?? 60_000);
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"];

export default defineConfig({
  // Only a failing test waits this long.
  timeout: 180_000,
  expect: { timeout: PATIENCE },
  workers: 2,
  fullyParallel: true,
  forbidOnly: true,
  reporter: "list",
  use: { launchOptions: { executablePath, args: quiet }, ignoreHTTPSErrors: true, actionTimeout: PATIENCE },
  projects: [
    { name: "desktop", use: { viewport: { width: 1360, height: 850 } } },
    {
      name: "phone",
      grep: /@both|@phone/,
      use: { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true, deviceScaleFactor: 2 },
    },
  ].map((project) => ({ ...project, grepInvert: project.name === "desktop" ? /@phone/ : undefined })),
});
