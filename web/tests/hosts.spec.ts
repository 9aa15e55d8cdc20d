import { expect } from "@playwright/test";
import { answer, prompt, test, World } from "./world";

test("a host's sessions are listed, started, read and typed into", async ({ page, world }) => {
  const far = new World();
  await far.start();
  try {
    const variables = Object.entries(far.env).map(([name, value]) => `'${name}=${value}'`);
    world.cotter("host", "add", "far", "--via", `env -i ${variables.join(" ")}`);
    const agent = far.standIn("theirs");
    agent.record(prompt("from afar"));
    await world.logIn(page);
    await page
      .getByRole("complementary", { name: "Sessions" })
      .getByRole("link", { name: /from afar/ })
      .click();
    await expect(page.getByText("far:/").first()).toBeVisible();
    agent.record(answer("It is pushed."));
    await expect(page.getByRole("main").getByText("It is pushed.")).toBeVisible();

    await page.getByRole("button", { name: "New session" }).first().click();
    await expect(page.getByLabel("Agent")).toBeFocused();
    await page.getByLabel("Machine").focus();
    await page.getByLabel("Machine").selectOption("far");
    await expect(page.getByLabel("Machine")).toBeFocused();
    await page.getByLabel("Folder").fill("~/project");
    await page.getByLabel("Agent").selectOption("shell");
    await page.getByRole("button", { name: "Start", exact: true }).click();
    await expect(page.locator(".xterm-rows")).toContainText(/[#$]/);
    await page.keyboard.type("pwd\n");
    await expect(page.locator(".xterm-rows")).toContainText(far.project);

    await page.goto(`${world.url}/history?q=pushed`);
    await page
      .getByRole("main")
      .getByRole("link", { name: /It is pushed/ })
      .click();
    await expect(page.getByRole("link", { name: "Open" })).toBeVisible();
  } finally {
    world.cotter("host", "rm", "far");
    far.end();
  }
});
