import { expect, type Page } from "@playwright/test";
import { send, test } from "./world";

async function putToSleep(page: Page) {
  await page.getByRole("button", { name: "Session actions" }).click();
  await page.getByRole("button", { name: "Sleep", exact: true }).click();
}

test("an agent sleeps, and a prompt wakes it, also one that an earlier page could not send", async ({
  page,
  world,
}) => {
  const [status, answers] = [page.locator("main .status"), page.locator(".of-assistant")];
  await world.logIn(page, `/s/${world.session("s", "claude")}`);
  await send(page, "before");
  await expect(answers).toHaveText(["You said: before"]);
  await expect(status).toContainText("Ready");
  await putToSleep(page);
  await expect(status).toContainText("Asleep");
  await expect(page.locator(".sleeping .entry")).toHaveCount(1);

  await page.getByRole("button", { name: "Session actions" }).click();
  await page.getByRole("link", { name: "Open in history" }).click();
  await page.getByRole("link", { name: "Open", exact: true }).click();
  await send(page, "after");
  await expect(answers).toHaveText(["You said: before", "You said: after"]);

  await page.route("**/prompts?*", (route) => route.abort());
  await send(page, "left over");
  await page.goto(`${world.url}/icon.svg`);
  await page.unrouteAll();
  await page.goto(world.url);
  await expect(page.locator(".entry")).toContainText("You said: left over");
});

test("a shell in a worktree shows its last screen while it sleeps, and is live again once woken", async ({
  page,
  world,
}) => {
  const screen = page.locator(".xterm-rows");
  world.run("sh", "-c", "git init -qb main; git -c user.name=t -c user.email=t@t commit -qm first --allow-empty");
  await world.logIn(page);
  await page.getByRole("button", { name: "New session" }).click();
  await page.getByLabel("Agent").selectOption("shell");
  await page.getByLabel("Folder").fill("~/project");
  await page.getByLabel("Worktree").fill("side");
  await page.getByRole("button", { name: "Start" }).click();
  await expect(page.locator("main .facts")).toContainText("worktree side");
  await expect(page.getByRole("button", { name: "Fit to this window" })).toBeVisible();
  await page.keyboard.type("echo $((6 * 7))nd\n");
  await expect(screen).toContainText("42nd");

  await putToSleep(page);
  await expect(page.getByText("This session is asleep.")).toBeVisible();
  await expect(page.getByText("This is its last screen.")).toBeVisible();
  await expect(screen).toContainText("42nd");
  await page.getByRole("button", { name: "Wake" }).click();
  await expect(page.getByRole("button", { name: "Fit to this window" })).toBeVisible();
  await page.keyboard.type("echo $((7 * 7))th\n");
  await expect(screen).toContainText("49th");
});

test("a plain command is not put to sleep, and after a crash runs again only when asked", async ({ page, world }) => {
  const id = world.session("s", "sh", "-c", "echo $PPID > holder; echo ran >> runs; echo up; exec cat");
  world.cotter("wait", id, "--text", "up");
  await world.logIn(page, `/s/${id}`);
  await putToSleep(page);
  await expect(page.getByRole("alert")).toContainText("stays awake");
  await page.getByRole("button", { name: "Close" }).click();

  process.kill(Number(world.run("cat", "holder")), "SIGKILL");
  await page.getByRole("button", { name: "Wake" }).click();
  await expect(page.getByRole("button", { name: "Run again" })).toBeEnabled();
  expect(world.run("cat", "runs")).toBe("ran\n");
  await page.getByRole("button", { name: "Run again" }).click();
  await expect.poll(() => world.run("cat", "runs")).toBe("ran\nran\n");
});
