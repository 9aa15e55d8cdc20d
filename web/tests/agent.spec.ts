// With the real Claude Code.

import fs from "node:fs";
import { expect } from "@playwright/test";
import { send, test } from "./world";

test("log in, start, approve, read, type, and lose the daemon @both", async ({ page, world, isMobile }) => {
  const conversation = page.getByRole("region", { name: "Conversation" });
  await world.logIn(page);
  await page.getByRole("button", { name: "New session" }).click();
  await expect(page.getByRole("dialog")).toBeVisible();
  await page.goBack();
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.getByRole("button", { name: "New session" }).click();
  await page.getByLabel("Folder").fill("~/project");
  await page.getByLabel("Name").fill("fix");
  await page.getByLabel("First prompt").fill("go [[run:touch made]]");
  await page.getByRole("button", { name: "Start" }).click();

  await expect(page.getByRole("region", { name: "Request of fix" })).toContainText("touch made");
  await expect(page).toHaveTitle("(1) cotter");
  await send(page, "next");
  await expect(page.getByRole("list", { name: "Prompts" })).toContainText("Queuednext");
  expect(fs.existsSync(`${world.project}/made`)).toBe(false);
  await page.getByRole("button", { name: "Approve" }).click();
  await expect(conversation).toContainText("You said: next");
  await expect(page.getByRole("list", { name: "Prompts" })).toHaveText("Deliverednext");
  expect(fs.existsSync(`${world.project}/made`)).toBe(true);

  await page.getByRole("link", { name: "Terminal" }).click();
  await expect(page.locator(".xterm-rows")).toContainText("You said: next");
  if (isMobile) await page.getByLabel("Text for the terminal").fill("typed");
  else {
    await page.keyboard.type("typed");
    await expect(page.locator(".xterm-rows")).toContainText("typed");
  }
  await page.keyboard.press("Enter");
  await expect(page.locator(".xterm-rows")).toContainText("You said: typed");
  expect(world.json("ls")[0].cols).toBe(120);

  await page.getByRole("link", { name: "Conversation" }).click();
  await expect(conversation).toContainText("You said: typed");
  await world.killDaemon();
  await expect(page.getByText("Offline")).toBeVisible();
  await send(page, "meanwhile");
  await expect(page.getByRole("list", { name: "Prompts" })).toContainText("Sendingmeanwhile");
  world.cotter("daemon", "start");
  await expect(conversation.locator(".of-assistant").last()).toHaveText("You said: meanwhile");
  await expect(conversation.locator(".prompt p")).toHaveText(["go [[run:touch made]]", "next", "typed", "meanwhile"]);
  await expect(conversation.locator(".prose")).toHaveText([
    "Done: go",
    "You said: next",
    "You said: typed",
    "You said: meanwhile",
  ]);
  await expect(page.getByText("Offline")).toBeHidden();
});

test("a reply streams, a question is answered, a subagent opens and a turn is stopped", async ({ page, world }) => {
  const conversation = page.getByRole("region", { name: "Conversation" });
  await world.logIn(page, `/s/${world.session("s", "claude")}`);
  await send(page, "count [[lines:600]]");
  await expect(conversation).toContainText("line 3");
  expect(world.cotter("read", "s")).not.toContain("line 1");
  await page.getByRole("button", { name: "Interrupt" }).click();
  await expect(conversation).toContainText("Interrupted");
  await expect(conversation.locator(".last .prose")).toHaveCount(0);

  const question = (header: string, ...labels: string[]) => ({
    question: `Which ${header}?`,
    header,
    multiSelect: false,
    options: labels.map((label) => ({ label, description: "One way" })),
  });
  const questions = [question("aid", "Type hints", "Other tools", "Other"), question("colour", "Red", "Blue")];
  const request = page.getByRole("region", { name: "Request of s" });
  await send(page, `pick [[tool:AskUserQuestion ${JSON.stringify({ questions })} ]]`);
  await expect(request.locator(".answers button")).toHaveText(["Type hints", "Other tools", "Other"]);
  await expect(request).not.toContainText("Submit");
  await request.getByRole("button", { name: "Other tools" }).click();
  await request.getByRole("button", { name: "Blue" }).click();
  await request.getByRole("button", { name: "Submit" }).click();
  await expect(conversation).toContainText("Done: pick");
  await expect.poll(() => world.cotter("read", "s", "--tool-output")).toMatch(/"Which aid\?"="Other tools"/);

  await send(page, "go [[subagent:inner task]]");
  await page.getByRole("link", { name: "Open subagent" }).click();
  await expect(conversation).toContainText("You said: inner task");
});

test("a draft and its file outlast a reload, and a past conversation is found, exported and resumed", async ({
  page,
  world,
}) => {
  await world.logIn(page, `/s/${world.session("s", "claude")}`);
  await page.getByRole("textbox", { name: "Prompt" }).fill("marmalade");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "my notes.txt", mimeType: "text/plain", buffer: Buffer.from("hi") });
  await expect(page.getByRole("list", { name: "With the prompt" })).toHaveText("my notes.txt");
  await page.reload();
  await page.getByRole("textbox", { name: "Prompt" }).press("Enter");
  const said = await page.locator(".of-assistant").innerText();
  expect(fs.readFileSync(/Attached file: (\S+)/.exec(said)[1], "utf8")).toBe("hi");
  await expect(page.locator(".prompt p")).toHaveText("marmalade Attached file: my_notes.txt");

  await page.getByRole("button", { name: "Session actions" }).click();
  await page.getByRole("button", { name: "Kill…" }).click();
  await page.getByRole("button", { name: "Kill", exact: true }).click();
  await expect(page.getByText("This session has ended")).toBeVisible();
  await page.keyboard.press("/");
  await page.getByRole("searchbox").fill("marmalade");
  await page.locator("mark").first().click();
  await expect(page.locator(".marked")).toContainText("marmalade");
  await page.getByRole("button", { name: "Export" }).click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Markdown" }).click(),
  ]);
  expect(fs.readFileSync(await download.path(), "utf8")).toBe(world.cotter("export", "s"));
  await page.getByRole("button", { name: "Resume" }).click();
  await send(page, "again");
  await expect(page.locator(".of-assistant")).toHaveText([/marmalade/, "You said: again"]);
});
