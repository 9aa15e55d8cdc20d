// Every view, in both themes. With SCREENSHOTS=FOLDER it also keeps a picture of each.

import AxeBuilder from "@axe-core/playwright";
import { expect } from "@playwright/test";
import { answer, call, lines, prompt, reply, test, type World } from "./world";

const BEFORE = "fn delay(attempt: u32) -> Duration {\n    BASE * 2u32.pow(attempt)\n}\n";
const AFTER =
  "fn delay(attempt: u32) -> Duration {\n    BASE.saturating_mul(2u32.saturating_pow(attempt)).min(LONGEST)\n}\n";
const ANSWER = `The delay **overflowed** on the 32nd attempt, and wrapped to zero. It now stops at \`LONGEST\`:

\`\`\`rust
// 40 failures in a row
assert_eq!(delay(40), Duration::from_secs(30));
\`\`\`

| attempt | before | after |
| --- | --- | --- |
| 5 | 3.2 s | 3.2 s |
| 32 | 0 s | 30 s |`;

function furnish(world: World) {
  const [gateway, site] = [world.path("home/code/gateway"), world.path("home/code/site")];
  const retry = world.standIn("retry", gateway);
  const todos = [
    { content: "Find why retries spin", status: "completed" },
    { content: "Cap the delay", status: "in_progress" },
  ];
  retry.record(
    prompt("Retries spin at full speed after a long outage. Find out why."),
    reply([{ type: "thinking", thinking: "A doubling delay with no cap would overflow." }]),
    ...call("TodoWrite", { todos }),
    ...call("Grep", { pattern: "fn delay" }, "src/retry.rs:14"),
    ...call("Bash", { command: "cargo test retry" }, "attempt to multiply with overflow", true),
    ...call("Edit", { file_path: "src/retry.rs", old_string: BEFORE, new_string: AFTER }),
    answer(ANSWER),
  );
  world.write("home/code/gateway/src/retry.rs", BEFORE);
  world.run(
    "sh",
    "-c",
    `cd ${gateway}; git init -qb main; git add .; git -c user.name=t -c user.email=t@t commit -qm first`,
  );
  world.write("home/code/gateway/src/retry.rs", AFTER);
  world.write(
    "home/code/gateway/tests/outage.rs",
    "#[test]\nfn a_long_outage_never_spins() {\n    assert!(delay(40) > BASE);\n}\n",
  );

  for (const [name, folder, asked, command] of [
    ["limits", gateway, "Add a rate limit to each API key", "cargo bench limiter"],
    ["dark", site, "Give the docs a dark theme", "npm run build"],
  ]) {
    const agent = world.standIn(name, folder);
    agent.record(prompt(asked), ...call("Bash", { command }));
    agent.report("working");
  }
  world.session("server", "--cwd", site, "sh", "-c", "printf '\\033]0;Listening on port 3000\\007'; cat");
  for (let day = 1; day < 28; day++) {
    const usage = { input_tokens: 9000, output_tokens: 30_000 * (2 + ((day * day) % 7)), cache_read_input_tokens: 3e6 };
    const records = [
      prompt(`Review the retry changes of day ${day}`),
      reply([{ type: "text", text: "They look right." }], "end_turn", {
        usage,
        model: `claude-${day % 3 ? "sonnet" : "opus"}-4-5`,
      }),
    ];
    world.write(
      `home/.claude/projects/past/${crypto.randomUUID()}.jsonl`,
      lines(records, { cwd: day % 4 ? gateway : site, timestamp: new Date(Date.now() - day * 864e5) }),
    );
  }
  world.session("clean", "claude", "--model", "claude-sonnet-4-6");
  world.cotter("send", "clean", "/rename Clear out the old build", "--command");
  world.cotter("send", "clean", "Clear out the old build [[run:rm -r build]]");
  return retry;
}

test("no view has a serious fault of accessibility, or is wider than its screen @both", async ({ page, world }, {
  project,
}) => {
  const retry = furnish(world);
  const inspect = async (name: string) => {
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      const { violations } = await new AxeBuilder({ page }).exclude(".xterm-rows").setLegacyMode().analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect
        .soft(
          serious.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        )
        .toEqual([]);
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${project.name}-${colorScheme}.png` });
    }
    expect.soft(await page.locator("#app").evaluate((app) => app.scrollWidth - app.clientWidth), name).toBe(0);
  };
  await page.goto(world.url);
  await expect(page.getByLabel("Code or token")).toBeVisible();
  await inspect("login");
  await world.logIn(page);
  for (const [name, view, shown, key] of [
    ["inbox", "/", ".waiting"],
    ["new", "/", "dialog form", "n"],
    ["switcher", "/", "dialog input", "Control+k"],
    ["conversation", `/s/${retry.id}`, ".hljs-comment"],
    ["request", "/s/clean", ".request button:enabled"],
    ["terminal", "/s/clean/terminal", ".xterm-rows :text('build')"],
    ["changes", `/s/${retry.id}/changes`, ".diff-line"],
    ["history", "/history", "main .entry"],
    ["search", "/history?q=retry", "mark"],
    ["past", `/c/${retry.conversation}`, ".hljs-comment"],
    ["usage", "/usage", ".ranking"],
    ["settings", "/settings", ".grant"],
  ]) {
    await page.goto(world.url + view);
    await expect(page.locator(".waiting")).toBeAttached();
    if (key) await page.keyboard.press(key);
    await expect(page.locator(shown).first()).toBeVisible();
    await inspect(name);
  }
});
