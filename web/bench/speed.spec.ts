// `npm run bench`, after `cargo build --release`. A phone is this browser with its CPU slowed four times.

import { expect, type Page } from "@playwright/test";
import { answer, call, prompt, test } from "../tests/world";

function report(what: string, times: number[]) {
  const at = (share: number) => times.toSorted((a, b) => a - b)[Math.floor(times.length * share)]?.toFixed(0);
  console.log(`${what}: p50 ${at(0.5)} ms, p95 ${at(0.95)} ms (${times.length} runs)`);
}

async function prepare(page: Page, isMobile: boolean) {
  const browser = await page.context().newCDPSession(page);
  await browser.send("Emulation.setCPUThrottlingRate", { rate: isMobile ? 4 : 1 });
  await page.addInitScript(() => {
    window.longTasks = [];
    new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration))).observe({
      type: "longtask",
    });
    // The time of day after the first frame in which it holds.
    window.painted = (holds) =>
      new Promise((resolve) => {
        const after = () => setTimeout(() => resolve(performance.timeOrigin + performance.now()));
        const changes = new MutationObserver(() => {
          if (!holds()) return;
          changes.disconnect();
          // A new observer of sizes is called just before the next paint.
          new ResizeObserver((_, own) => own.disconnect() ?? after()).observe(document.body.firstElementChild);
        });
        changes.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
      });
    window.inbox = painted(() => document.querySelectorAll(".entry").length >= 100).then(
      (at) => at - performance.timeOrigin,
    );
  });
  return browser;
}

function exchange(turn: number) {
  const text = `Step ${turn} is **done**. ${"It holds for `every` case that was tried. ".repeat(1 + (turn % 9))}`;
  const code = turn % 3 ? "" : `\n\n\`\`\`rust\n${'let value = compute("input", 42); // why\n'.repeat(12)}\`\`\``;
  const edit = call("Edit", { file_path: "src/a.rs", old_string: "one\ntwo\n", new_string: "one\nthree\n" });
  return [
    prompt(`Do step ${turn}`),
    ...call("Bash", { command: "cargo test" }, "test ok\n".repeat(300)),
    ...edit,
    answer(text + code),
  ];
}

test("inbox @both", async ({ page, world, isMobile }) => {
  for (let index = 0; index < 100; index++)
    world.standIn(`s${index}`, world.path(`home/p${index % 9}`)).record(...exchange(index));
  await world.logIn(page);
  const [browser, times] = [await prepare(page, isMobile), []];
  await browser.send("Network.enable");
  await browser.send("Network.setBypassServiceWorker", { bypass: true });
  await browser.send("Network.setCacheDisabled", { cacheDisabled: true });
  for (let run = 0; run < 9; run++) {
    await page.goto(world.url);
    times.push(await page.evaluate("inbox"));
  }
  report("100 sessions listed, with nothing cached", times);
  const sizes = await page.evaluate(() =>
    performance
      .getEntriesByType("resource")
      .filter(({ name }) => name.endsWith(".js"))
      .map((file) => file.encodedBodySize),
  );
  console.log(`script: ${(sizes.reduce((sum, size) => sum + size) / 1000).toFixed(0)} KB`);
});

test("conversation @both", async ({ page, world, isMobile }) => {
  const agent = world.standIn("s");
  for (let turn = 0; turn < 2500; turn++) agent.record(...exchange(turn));
  await prepare(page, isMobile);
  await world.logIn(page);
  const times = [];
  for (let run = 0; run < 9; run++) {
    await page.goto(world.url);
    await expect(page.locator(".entry")).toContainText("2499");
    // As long as it takes a person to choose.
    await page.waitForTimeout(1000);
    const open = async () => {
      const began = Date.now();
      document.querySelector(".entry").click();
      return (
        (await painted(() =>
          [...document.querySelectorAll(".of-assistant")].some(
            (row) => row.textContent.includes("Step 2499") && row.checkVisibility({ visibilityProperty: true }),
          ),
        )) - began
      );
    };
    times.push(await page.evaluate(open));
  }
  report("10,000 messages opened", times);

  await page.waitForTimeout(1000);
  const delays = [];
  for (let run = 0; run < 60; run++) {
    await page.evaluate(
      (mark) =>
        void Object.assign(window, {
          seen: painted(() => document.querySelector(".transcript").textContent.includes(mark)),
        }),
      `line ${run}.`,
    );
    await page.waitForTimeout(60 + run);
    const began = Date.now();
    agent.record(answer(`line ${run}.`));
    delays.push((await page.evaluate("seen")) - began);
  }
  report("transcript line to pixels", delays);

  const scroll = async () => {
    const list = document.querySelector(".transcript > div");
    longTasks.length = 0;
    for (let frame = 0; frame < 900; frame++) {
      list.scrollBy(0, -80);
      await new Promise(requestAnimationFrame);
    }
    return `${longTasks.length} tasks over 50 ms, the longest ${Math.max(0, ...longTasks)} ms; reached ${/step \d+/.exec(list.textContent)}`;
  };
  console.log(`scrolling back for 900 frames: ${await page.evaluate(scroll)}`);
});

test("terminal", async ({ page, world }) => {
  const browser = await prepare(page, false);
  await world.logIn(page, `/s/${world.session("s", "sh")}`);
  await expect(page.locator(".xterm-rows")).toContainText(/[#$]/);
  const delays = [];
  for (let run = 1; run <= 100; run++) {
    await page.evaluate((count) => {
      const typed = new Promise((resolve) =>
        addEventListener("keydown", () => resolve(Date.now()), { once: true, capture: true }),
      );
      window.seen = painted(() => document.querySelector(".xterm-rows").textContent.includes("x".repeat(count))).then(
        async (at) => at - (await typed),
      );
    }, run);
    await page.keyboard.press("x");
    delays.push(await page.evaluate("seen"));
    await page.waitForTimeout(30 + (run % 17));
  }
  report("key to echo", delays);

  for (const round of [1, 2]) {
    await page.evaluate("longTasks.length = 0");
    const began = Date.now();
    await page.keyboard.press("Control+u");
    await page.keyboard.type(
      `yes 'a line of a build log, with some words in it' | head -c 100000000; echo over$((${round}))\n`,
    );
    await expect(page.locator(".xterm-rows")).toContainText(`over${round}`, { timeout: 150_000 });
    const [seconds, tasks] = [(Date.now() - began) / 1000, await page.evaluate("longTasks")];
    await browser.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await browser.send("Runtime.getHeapUsage");
    console.log(
      `100 MB in ${seconds} s; longest task ${Math.max(0, ...tasks)} ms; ${((usedSize + backingStorageSize) / 1e6).toFixed(0)} MB held`,
    );
  }
});
