import { expect } from "@playwright/test";
import { answer, call, prompt, test } from "./world";

const DOT = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=";

test("a transcript full of HTML, script links and remote images stays text and fetches nothing @both", async ({
  page,
  world,
}) => {
  const html =
    '<img src="http://127.0.0.1:9/a" onerror="window.owned=1"><script>window.owned=1</script><iframe src="/v1/x"></iframe>';
  const links =
    "[one](javascript:window.owned=1) [two](data:text/html,x) [three](/v1/daemon) ![four](http://127.0.0.1:9/b) <javascript:x>";
  const agent = world.standIn("s");
  const edit = call("Edit", { file_path: html, old_string: "a", new_string: html });
  agent.record(
    prompt(html),
    ...call(html, { command: html }, html),
    ...edit,
    answer(`${html}\n\n${links}\n\n\`\`\`html\n${html}\n\`\`\``),
  );
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(request.url()));
  await world.logIn(page, `/s/${agent.id}`);

  const conversation = page.getByRole("region", { name: "Conversation" });
  await conversation.getByRole("button", { expanded: false }).click();
  await expect(conversation.locator(".output")).toHaveText(html);
  await expect(conversation.locator(".prose p").first()).toHaveText(html);
  await expect(conversation.locator(".prose .hljs-tag").first()).toBeVisible();
  await expect(conversation.getByRole("link")).toHaveText(["http://127.0.0.1:9/a", "[image: four]"]);
  await expect(conversation.locator("img, script, iframe")).toHaveCount(0);
  await page.goto(`${world.url}/history?q=onerror`);
  await expect(page.locator("mark").first()).toHaveText("onerror");
  expect(fetched.filter((url) => !url.startsWith(world.url) || url.includes("/v1/x"))).toEqual([]);
  expect(await page.evaluate("window.owned")).toBeUndefined();
});

test("no entity reorders an answer, and no input is hidden behind an empty diff", async ({ page, world }) => {
  const agent = world.standIn("s");
  const edits = [{ cell: "A1" }, { cell: "B2" }];
  agent.record(prompt("go"), ...call("Sheet", { edits }, "two cells set"), answer("run &#x202e;txt.sh"));
  await world.logIn(page, `/s/${agent.id}`);
  await expect(page.locator(".prose")).toHaveText("run \ufffdtxt.sh");
  await page.getByRole("button", { name: "Sheet", expanded: false }).click();
  await expect(page.locator(".unfolded")).toContainText(/B2.*two cells set/s);
});

test("images, long output and a rewritten conversation are shown as they are", async ({ page, world }) => {
  const agent = world.standIn("s");
  const image = { type: "image", source: { type: "base64", media_type: "image/gif", data: DOT } };
  agent.record(
    prompt([{ type: "text", text: "[Image #1] see" }, image]),
    ...call("Bash", { command: "long" }, `${"x ".repeat(9000)}the end`),
  );
  await world.logIn(page, `/s/${agent.id}`);
  await expect(page.getByAltText("Attachment")).toHaveJSProperty("naturalWidth", 1);
  await page.getByRole("button", { name: "Bash long" }).click();
  await page.getByRole("button", { name: "Show all" }).click();
  await expect(page.locator(".output")).toContainText("the end");
  agent.record(answer(`${"word ".repeat(3000)}last`));
  await expect(page.locator(".of-assistant")).toContainText("last");

  world.run("sh", "-c", `truncate -s0 $HOME/.claude/projects/*/${agent.conversation}.jsonl`);
  agent.record(prompt("afresh"));
  await expect(page.locator(".row:not(.last)")).toHaveText([/^afresh/]);
});

test("a long conversation opens at its end, scrolls to its start, and follows only at the end @both", async ({
  page,
  world,
}) => {
  const agent = world.standIn("s");
  for (let turn = 0; turn < 300; turn++) agent.record(prompt(`question ${turn}.`), answer(`answer ${turn}.`));
  await world.logIn(page, `/s/${agent.id}`);
  const conversation = page.getByRole("region", { name: "Conversation" });
  await expect(conversation.getByText("answer 299.")).toBeInViewport();
  agent.record(prompt("live"));
  await expect(conversation.getByText("live")).toBeInViewport();
  await expect(async () => {
    await conversation.evaluate((list) => list.scrollBy(0, -3000));
    await expect(conversation.getByText("question 0.")).toBeInViewport({ timeout: 50 });
  }).toPass({ intervals: [0] });
  agent.record(answer("unseen"));
  await expect(page.locator("main .status")).toContainText("Ready");
  await expect(conversation.getByText("question 0.")).toBeInViewport();
  await page.getByRole("button", { name: "To the end" }).click();
  await expect(conversation.getByText("unseen")).toBeInViewport();
});

test("the inbox puts requests first, and keys move through it", async ({ page, world }) => {
  const [calm, stuck] = [world.standIn("calm"), world.standIn("stuck", world.path("home/zoo"))];
  calm.record(prompt("Tidy up"), answer("Tidied."));
  await world.logIn(page);
  await expect(page.locator(".entry b")).toHaveText(["Tidy up", "stuck"]);
  stuck.report("blocked");
  await expect(page.locator(".entry b")).toHaveText(["stuck", "Tidy up"]);
  await page.keyboard.press("a");
  await expect(page).toHaveURL(new RegExp(stuck.id));
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox").fill("tidy");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Session actions" }).click();
  await page.getByRole("button", { name: "Rename…" }).click();
  await page.getByLabel("Name", { exact: true }).fill("stuck");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("stuck");
  await page.getByLabel("Name", { exact: true }).fill("neat");
  await page.keyboard.press("Enter");
  await expect(page.locator(".entry").last()).toContainText("neat");
});
