// What a person has written must outlast bad luck, and the page must find its way back.

import { expect, type Page, type Route } from "@playwright/test";
import { answer, prompt, send, test } from "./world";

/** Holds up the next such request. */
async function hold(page: Page, url: string) {
  const held: Route[] = [];
  await page.route(url, (route) => void held.push(route), { times: 1 });
  const arrival = () => expect.poll(() => held.length).toBe(1);
  return { arrival, release: () => arrival().then(() => held[0].continue()) };
}

test("the form for a new session keeps its prompt through an outage and a stray tap", async ({ page, world }) => {
  const field = page.getByLabel("First prompt");
  await world.logIn(page);
  await page.getByRole("button", { name: "New session" }).click();
  await field.fill("long in the writing");
  await world.killDaemon();
  await expect(page.getByText("Offline")).toBeVisible();
  await page.route("**/v1/agents*", (route) => route.abort());
  world.cotter("daemon", "start");
  await expect(page.getByText("Offline")).toBeHidden();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await expect(field).toHaveValue("long in the writing");

  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await expect(page.getByRole("alert")).toBeHidden();
  await page.mouse.click(5, 5);
  await expect(field).toHaveValue("long in the writing");
  await page.keyboard.press("Escape");
  await expect(field).toBeHidden();
});

test("a draft and a prompt that was never delivered outlast their session", async ({ page, world }) => {
  const [agent, field] = [world.standIn("s"), page.getByRole("textbox", { name: "Prompt" })];
  agent.report("blocked");
  await world.logIn(page, `/s/${agent.id}`);
  await send(page, "held up");
  await expect(page.getByRole("list", { name: "Prompts" })).toContainText("Queued");
  await field.fill("half written");
  world.cotter("kill", "s", "--signal", "KILL");
  await expect(page.getByText("This session has ended")).toBeVisible();
  await expect(page.getByRole("list", { name: "Prompts" })).toContainText("Failed");
  await page.getByRole("button", { name: "Edit" }).click();
  await expect(field).toHaveValue("held up\n\nhalf written");
  await expect(page.getByRole("button", { name: "Send", exact: true })).toBeDisabled();
  await field.clear();
  await expect(field).toBeHidden();
});

test("a double click on Edit takes a prompt back once", async ({ page, world }) => {
  const agent = world.standIn("s");
  agent.report("blocked");
  await world.logIn(page, `/s/${agent.id}`);
  await send(page, "once");
  const slow = await hold(page, "**/prompts/*");
  await page.getByRole("button", { name: "Edit" }).dblclick();
  await expect(page.getByRole("button", { name: "Edit" })).toBeDisabled();
  await slow.release();
  await expect(page.getByRole("textbox", { name: "Prompt" })).toHaveValue("once");
});

test("a prompt waits for all of its files", async ({ page, world }) => {
  const chips = page.getByRole("list", { name: "With the prompt" }).getByRole("listitem");
  await world.logIn(page, `/s/${world.standIn("s").id}`);
  const slow = await hold(page, "**/uploads?name=slow");
  for (const name of ["slow", "quick"])
    await page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from("x") });
  await expect(chips).toHaveText(["quick", "Uploading…"]);
  await expect(page.getByRole("button", { name: "Send", exact: true })).toBeDisabled();
  await slow.release();
  await expect(chips).toHaveText(["quick", "slow"]);
});

// What it wrote back could be older than what had been typed meanwhile.
test("a second tab follows a draft and never writes it back", async ({ page, context, world }) => {
  await world.logIn(page, `/s/${world.standIn("s").id}`);
  const other = await context.newPage();
  await other.goto(page.url());
  await expect(other.getByRole("textbox", { name: "Prompt" })).toBeVisible();
  await other.evaluate("Storage.prototype.setItem = () => { window.wrote = true }; undefined");
  await page.getByRole("textbox", { name: "Prompt" }).fill("shared");
  await expect(other.getByRole("textbox", { name: "Prompt" })).toHaveValue("shared");
  expect(await other.evaluate("window.wrote")).toBeUndefined();
});

test("what another app has left in the storage of this port does no harm", async ({ page, world }) => {
  await page.addInitScript(() => localStorage.setItem("theme", "dark"));
  await world.logIn(page);
});

test("a request that hangs is given up when the person returns", async ({ page, world }) => {
  const agent = world.standIn("s");
  agent.record(prompt("go"), answer("Arrived."));
  const hanging = await hold(page, "**/events?*");
  await world.logIn(page, `/s/${agent.id}`);
  await hanging.arrival();
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await expect(page.locator(".of-assistant")).toHaveText("Arrived.");
});

test("a session that was opened by its name stays open when it is renamed", async ({ page, world }) => {
  world.standIn("before");
  await world.logIn(page, "/s/before/changes");
  await expect(page.locator("main h1")).toHaveText("before");
  world.cotter("rename", "before", "after");
  await expect(page.locator("main h1")).toHaveText("after");
  await expect(page.locator(".tabs [aria-current]")).toHaveText("Changes");
});

test("without a service worker, turning notifications on says what is wrong", async ({ page, context, world }) => {
  await page.addInitScript(() => {
    navigator.serviceWorker.register = () => Promise.reject(new Error("an SSL certificate error occurred"));
  });
  await context.grantPermissions(["notifications"]);
  await world.logIn(page, "/settings");
  await page.getByRole("button", { name: "Turn on" }).click();
  await expect(page.getByRole("alert")).toContainText("certificate");
});
