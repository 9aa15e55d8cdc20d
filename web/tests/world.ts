// A scratch home, an environment that holds nothing of the real one, and the real daemon and Claude Code in it.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test as base, expect, type Page } from "@playwright/test";

export const ROOT = path.resolve(import.meta.dirname, "../..");
const PROGRAMS = path.join(ROOT, "target", process.env.COTTER_PROFILE ?? "debug");
const KEY = "a-key-for-the-mock-only";

export class World {
  root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "cotter-web-")));
  project = this.path("home/project");
  children: ChildProcess[] = [];
  url = "";
  env: Record<string, string> = {
    HOME: this.path("home"),
    COTTER_HOME: this.path("state"),
    PATH: `${this.path("bin")}:${PROGRAMS}:/usr/bin:/bin`,
    SHELL: "/bin/sh",
    LANG: "C.UTF-8",
  };

  path(relative: string) {
    return path.join(this.root, relative);
  }

  write(relative: string, contents: string | Buffer, mode = 0o644) {
    fs.mkdirSync(path.dirname(this.path(relative)), { recursive: true });
    fs.writeFileSync(this.path(relative), contents, { mode });
    return this.path(relative);
  }

  run(program: string, ...words: string[]) {
    return execFileSync(program, words, {
      env: this.env,
      cwd: this.project,
      timeout: 90_000,
      stdio: "pipe",
    }).toString();
  }

  cotter(...words: string[]) {
    return this.run("cotter", ...words);
  }

  json(...words: string[]) {
    return JSON.parse(this.cotter("--json", ...words));
  }

  async start() {
    const model = spawn("python3", [path.join(ROOT, "tests/cli/agents/mock_model.py")]);
    this.children.push(model);
    const url = String((await once(model.stdout, "data"))[0]).trim();
    Object.assign(this.env, {
      ANTHROPIC_API_KEY: KEY,
      ANTHROPIC_BASE_URL: url,
      HTTPS_PROXY: url,
      NO_PROXY: "127.0.0.1",
    });
    for (const name of [
      "DISABLE_AUTOUPDATER",
      "DISABLE_ERROR_REPORTING",
      "DISABLE_TELEMETRY",
      "CLAUDE_CODE_ENABLE_TODO_TOOLS",
    ])
      this.env[name] = "1";
    const onboarded = { hasCompletedOnboarding: true, hasSeenAutoDefaultNudge: true, theme: "dark" };
    const trusted = {
      customApiKeyResponses: { approved: [KEY.slice(-20)] },
      projects: { [this.project]: { hasTrustDialogAccepted: true } },
    };
    this.write("home/.claude.json", JSON.stringify({ ...onboarded, ...trusted }));
    this.write("home/.claude/settings.json", '{"permissions": {"defaultMode": "default"}}');
    for (const folder of [this.project, this.path("bin")]) fs.mkdirSync(folder);
    fs.symlinkSync(
      path.join(ROOT, `target/agents/node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`),
      this.path("bin/claude"),
    );
    this.url = this.json("web", "--listen", "0").url;
  }

  installCodex() {
    const vendor = path.join(ROOT, `target/agents/node_modules/@openai/codex-linux-${process.arch}/vendor`);
    fs.symlinkSync(path.join(vendor, fs.readdirSync(vendor)[0], "bin/codex"), this.path("bin/codex"));
    this.env.OPENAI_API_KEY = KEY;
    this.write(
      "home/.codex/config.toml",
      `model_provider = "mock"
      approval_policy = "on-request"
      sandbox_mode = "read-only"
      check_for_update_on_startup = false
      projects."${this.project}".trust_level = "trusted"
      [model_providers.mock]
      name = "Mock"
      base_url = "${this.env.ANTHROPIC_BASE_URL}/v1"
      env_key = "OPENAI_API_KEY"
      wire_api = "responses"`,
    );
  }

  async logIn(page: Page, view = "/") {
    await page.goto(this.json("web").login_url.replace("/#", `${view}#`));
    await expect(page.locator(".app")).toBeVisible();
  }

  /** Returns its id. */
  session(name: string, ...command: string[]) {
    return this.cotter("new", "-d", "--name", name, ...command).trim();
  }

  /** A session that cotter takes for Claude Code, whose transcript and reports are the test's. */
  standIn(name: string, cwd = this.project) {
    const program = this.write(
      `stand-ins/${name}/claude`,
      "#!/bin/sh\nstty raw -echo; printf '\\033]7501;state=idle\\007up'; exec cat\n",
      0o755,
    );
    fs.mkdirSync(cwd, { recursive: true });
    const { id, conversation } = this.json("new", "-d", "--name", name, "--cwd", cwd, program);
    this.cotter("wait", id, "--text", "up");
    const file = `home/.claude/projects/${cwd.replace(/[^a-z0-9]/gi, "-")}/${conversation}.jsonl`;
    const transcript = this.write(file, "");
    return {
      id,
      conversation,
      record: (...records: object[]) => fs.appendFileSync(transcript, lines(records, { cwd })),
      report: (state: string) => this.cotter("keys", id, "--text", `\x1b]7501;state=${state}\x07`),
    };
  }

  async killDaemon() {
    process.kill(this.json("daemon", "status").pid, "SIGKILL");
    await expect
      .poll(() =>
        fetch(this.url).then(
          () => "up",
          () => "down",
        ),
      )
      .toBe("down");
  }

  end() {
    const running = this.json("ls")
      .filter((session) => !session.host)
      .map((session) => session.id);
    if (running.length) this.cotter("kill", "--signal", "KILL", ...running);
    this.cotter("daemon", "stop");
    for (const child of this.children) child.kill();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

export function lines(records: object[], shared = {}) {
  const line = (record) => JSON.stringify({ uuid: crypto.randomUUID(), timestamp: new Date(), ...shared, ...record });
  return records.map((record) => `${line(record)}\n`).join("");
}

export function prompt(content: unknown) {
  return { type: "user", origin: { kind: "human" }, message: { role: "user", content } };
}

export function reply(content: object[], stop_reason = "tool_use", more = {}) {
  const usage = { input_tokens: 900, output_tokens: 700, cache_read_input_tokens: 41_000 };
  return {
    type: "assistant",
    message: { id: crypto.randomUUID(), model: "claude-sonnet-4-5", stop_reason, content, usage, ...more },
  };
}

export function answer(text: string) {
  return reply([{ type: "text", text }], "end_turn");
}

export function call(name: string, input: object, content: unknown = "ok", is_error = false) {
  const id = crypto.randomUUID();
  const result = {
    type: "user",
    message: { role: "user", content: [{ type: "tool_result", tool_use_id: id, content, is_error }] },
  };
  return [reply([{ type: "tool_use", id, name, input }]), result];
}

export async function send(page: Page, text: string) {
  await page.getByRole("textbox", { name: "Prompt" }).fill(text);
  await page.getByRole("button", { name: "Send", exact: true }).click();
}

export const test = base.extend<{ world: World }>({
  world: async ({ page }, use) => {
    const [world, faults] = [new World(), [] as string[]];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    await world.start();
    await use(world);
    await page.close();
    world.end();
    expect(faults).toEqual([]);
  },
});
