import fs from "node:fs";
import { expect } from "@playwright/test";
import { test } from "./world";

test("it goes on where it was, and is resized only when asked", async ({ page, world }) => {
  const id = world.session("s", "--size", "90x20", "sh", "-c", "stty -echo; echo zero; cat");
  const [rows, attachments] = [page.locator(".xterm-rows"), [] as string[]];
  page.on(
    "websocket",
    (socket) =>
      socket.url().includes("terminal") &&
      socket.on(
        "framereceived",
        ({ payload }) => /"attached"/.test(String(payload)) && attachments.push(String(payload)),
      ),
  );
  await world.logIn(page, `/s/${id}`);
  await expect(rows).toHaveText("zero");
  await page.keyboard.type("one\n");
  await expect(rows).toHaveText("zeroone");
  await world.killDaemon();
  await expect(page.getByText("Keys are not sent")).toBeVisible();
  await page.keyboard.type("lost\n");
  world.cotter("keys", id, "--text", "two", "Enter");
  world.cotter("daemon", "start");
  await expect(rows).toHaveText("zeroonetwo");
  expect(attachments.map((text) => JSON.parse(text).resumes)).toEqual([false, true]);

  await page.setViewportSize({ width: 900, height: 500 });
  await page.keyboard.type("three\n");
  await expect(rows).toHaveText("zeroonetwothree");
  expect(world.json("ls")[0].cols).toBe(90);
  await page.getByRole("button", { name: "Fit to this window" }).click();
  await expect.poll(() => world.json("ls")[0].cols).toBeLessThan(80);
});

test("Ctrl-C gets through a flood", async ({ page, world }) => {
  await world.logIn(page, `/s/${world.session("s", "sh", "-c", "trap 'echo stopped' INT; yes flood; cat")}`);
  await expect(page.locator(".xterm-rows")).toContainText("flood");
  await page.keyboard.press("Control+c");
  await expect(page.locator(".xterm-rows")).toContainText("stopped");
});

test("a phone has the keys that it lacks, composes before it types, and scrolls by touch @phone", async ({
  page,
  world,
}) => {
  await world.logIn(page, `/s/${world.session("s", "sh", "-c", "seq 500; stty raw -echo; printf up; cat >typed")}`);
  const [rows, field, browser] = [
    page.locator(".xterm-rows"),
    page.getByLabel("Text for the terminal"),
    await page.context().newCDPSession(page),
  ];
  await expect(rows).toContainText("500up");
  for (const name of ["Escape", "Tab", "Up", "Ctrl"]) await page.getByRole("button", { name, exact: true }).tap();
  await field.pressSequentially("r");
  await browser.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await browser.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
  await browser.send("Input.insertText", { text: "日本" });
  await field.press("Enter");
  await expect.poll(() => fs.readFileSync(`${world.project}/typed`, "utf8")).toBe("\x1b\t\x1b[A\x12日本\r");

  for (const [type, y] of [
    ["touchStart", 150],
    ["touchMove", 250],
    ["touchMove", 450],
  ] as const) {
    await browser.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x: 100, y }] });
  }
  await expect(rows).not.toContainText("500up");
  await expect(rows).toContainText("450");
});

test("a guest who may only read types nothing, sees one session, and is gone when revoked", async ({ page, world }) => {
  const id = world.session("shown", "sh", "-c", "echo up; cat");
  world.session("hidden", "cat");
  const granted = world.json("token", "create", "--session", id, "--read-only");
  await page.goto(`${world.url}/s/${id}`);
  await page.getByLabel("Code or token").fill(granted.token);
  await page.keyboard.press("Enter");
  await expect(page.getByText("read only")).toBeVisible();
  await expect(page.locator(".entry b")).toHaveText(["shown"]);
  await page.evaluate(
    ([id, token]) =>
      new Promise((resolve) => {
        const socket = new WebSocket(`ws://${location.host}/v1/sessions/${id}/terminal`, ["cotter", `bearer.${token}`]);
        socket.onopen = () => {
          for (const message of [new TextEncoder().encode("forced\r"), '{"type": "fit", "cols": 30, "rows": 9}'])
            socket.send(message);
          socket.close();
        };
        socket.onclose = resolve;
      }),
    [id, granted.token],
  );
  world.cotter("keys", id, "--text", "own");
  await expect(page.locator(".xterm-rows")).toHaveText("upown");
  expect(world.json("ls")[0].cols).toBe(120);
  world.cotter("token", "revoke", granted.id);
  await expect(page.getByRole("heading", { name: "Log in to cotter" })).toBeVisible();
});
