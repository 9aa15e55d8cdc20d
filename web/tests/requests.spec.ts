// Cards, with the real Claude Code and Codex.

import fs from "node:fs";
import { expect } from "@playwright/test";
import { send, test } from "./world";

const LONG_COMMAND = Array.from({ length: 72 }, (_, index) => `touch file-${index + 1};`).join("\n");

test("tall cards can be read, closed and outwaited on a small screen @phone", async ({ page, world }) => {
  const [request, prompts] = [page.locator("main .request"), page.getByRole("list", { name: "Prompts" })];
  const conversation = page.getByRole("region", { name: "Conversation" });
  await page.setViewportSize({ width: 360, height: 640 });
  fs.mkdirSync(world.path("home/new"));
  await world.logIn(page, `/s/${world.session("s", "--cwd", world.path("home/new"), "claude")}`);
  await expect(request.getByRole("button")).toHaveText(["No, exit", "Yes, I trust this folder"]);
  await expect(request.getByRole("textbox")).toHaveCount(0);
  await request.getByRole("button", { name: "Yes" }).click();

  await send(page, `go [[run:${LONG_COMMAND}]]`);
  await expect(request.locator("pre")).toContainText(LONG_COMMAND);
  await expect(request).toContainText("scroll to read all");
  for (const text of ["one", "two", "three"]) await send(page, text);
  await expect(prompts.locator(".queued")).toHaveCount(3);
  const approve = request.getByRole("button", { name: "Approve" });
  for (const part of [request.getByRole("heading"), approve, page.locator(".composer")])
    await expect(part).toBeInViewport({ ratio: 0.99 });

  // As another device would.
  const headers = { authorization: `Bearer ${world.json("token", "create").token}` };
  const queue = `${world.url}/v1/sessions/s/prompts`;
  for (const { id, state } of await (await fetch(queue, { headers })).json())
    if (state === "queued") await fetch(`${queue}/${id}`, { method: "DELETE", headers });
  await expect(prompts.locator("li:not(.delivered)")).toHaveCount(0);
  await approve.click();
  await expect(conversation.getByText("Done: go")).toBeInViewport();

  await send(page, "/cost");
  await request.getByRole("button", { name: "Dismiss" }).click();
  await expect(request).toBeHidden();
  world.cotter("send", "s", "later");
  await expect(conversation.getByText("You said: later")).toBeInViewport();
  await expect(page.getByRole("button", { name: "To the end" })).toBeHidden();

  world.cotter("keys", "s", "--text", "half a thought");
  world.cotter("wait", "s", "--text", "half a thought");
  await conversation.hover();
  await expect(async () => {
    await page.mouse.wheel(0, -600);
    await expect(page.getByRole("button", { name: "To the end" })).toBeVisible({ timeout: 200 });
  }).toPass();
  for (const text of ["first", "second"]) await send(page, text);
  await request.getByRole("button", { name: "Delete that text and send" }).click();
  await expect(conversation.getByText("You said: second")).toBeInViewport();
  await expect(conversation.locator(".prose").nth(-2)).toHaveText("You said: first");
});

test("Codex's cut command is called so, and its question takes words", async ({ page, world }) => {
  const request = page.locator("main .request");
  world.installCodex();
  await world.logIn(page, `/s/${world.session("s", "codex")}`);
  await send(page, `go [[risky:${LONG_COMMAND}]]`);
  await expect(request).toContainText("The agent has cut this short");
  await expect(request.getByRole("button")).toHaveText(["Approve", "Deny", /^Yes, and don't ask.*[^)]$/]);
  await request.getByRole("button", { name: "Deny" }).click();
  await expect(request).toBeHidden();

  await send(page, "pick [[ask]]");
  await expect(page.getByRole("region", { name: "Conversation" })).toContainText("Done: pick");
  await request.getByLabel("Your own answer").fill("Green");
  await request.getByRole("button", { name: "Answer" }).click();
  await expect(page.getByRole("region", { name: "Conversation" })).toContainText("You said: Green");
});
