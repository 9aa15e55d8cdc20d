// From further away: through a proxy, and by a push.

import { spawn } from "node:child_process";
import crypto from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { expect } from "@playwright/test";
import ece from "http_ece";
import { prompt, ROOT, test } from "./world";

async function listen(handler?: http.RequestListener) {
  const server = http.createServer(handler).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return { server, port: (server.address() as { port: number }).port };
}

test("it works through nginx with TLS, whose log holds no secret", async ({ page, world }) => {
  const { server, port } = await listen();
  await once(server.close(), "close");
  world.run(
    "openssl",
    ..."req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem".split(" "),
  );
  const recipe = /```nginx\n(.*?)```/s
    .exec(fs.readFileSync(`${ROOT}/docs/web.md`, "utf8"))[1]
    .replace("http://127.0.0.1:7411", world.url);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    .map((kind) => `${kind}_temp_path temp;`)
    .join(" ");
  const site = `listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; ${recipe}`;
  const settings = `daemon off; master_process off; pid pid; events {} http { access_log log; ${folders} server { ${site} } }`;
  const file = world.write("home/project/nginx.conf", settings);
  world.children.push(spawn(`${ROOT}/target/debian/usr/sbin/nginx`, ["-p", world.project, "-e", "errors", "-c", file]));
  await expect.poll(() => fs.existsSync(`${world.project}/pid`)).toBe(true);

  const link = world.json("web", "--proxy", `https://cotter.localhost:${port}`).login_url;
  world.session("s", "cat");
  await page.goto(link);
  await page.locator(".entry").click();
  await expect(page.getByText("120 × 40")).toBeVisible();
  await page.keyboard.type("through");
  await expect(page.locator(".xterm-rows")).toHaveText("through");
  const log = fs.readFileSync(`${world.project}/log`, "utf8");
  expect(log).toContain("POST /v1/login");
  expect(log).not.toMatch(new RegExp(`cotter_|${link.split("=")[1]}`));
  expect(await page.context().cookies()).toEqual([]);
});

test("a push is signed, can be decrypted, is shown, and leads to its request", async ({ page, context, world }) => {
  const received = [];
  let status = 201;
  const { port } = await listen(async (request, response) => {
    received.push({ url: request.url, headers: request.headers, body: Buffer.concat(await request.toArray()) });
    response.writeHead(status).end();
  });
  const [keys, auth] = [crypto.createECDH("prime256v1"), crypto.randomBytes(16).toString("base64url")];
  const subscription = {
    endpoint: `http://127.0.0.1:${port}/push`,
    keys: { p256dh: keys.generateKeys("base64url"), auth },
  };
  // The browser's own push service is on the internet.
  await page.addInitScript(
    (own) =>
      Object.assign(PushManager.prototype, { subscribe: () => ({ toJSON: () => own }), getSubscription: () => null }),
    subscription,
  );
  await context.grantPermissions(["notifications"]);
  world.write("state/config.toml", `notify.ntfy = "http://127.0.0.1:${port}/topic"`);
  await world.logIn(page, "/settings");
  await page.getByRole("button", { name: "Turn on" }).click();
  await expect(page.getByRole("button", { name: "Turn off" })).toBeVisible();

  const agent = world.standIn("stuck");
  agent.record(prompt("go"));
  agent.report(`blocked:kind=permission:msg=${btoa("rm -r build")}`);
  await expect.poll(() => received.length).toBe(2);
  const [push, ntfy] = received.sort((one, other) => one.url.localeCompare(other.url));
  const data = String(ece.decrypt(push.body, { version: "aes128gcm", privateKey: keys, authSecret: auth }));
  const path = `/s/${agent.id}?request=${world.json("status", "stuck").attention.request_id}`;
  expect(JSON.parse(data)).toEqual({ title: "stuck", text: "rm -r build", path, tag: agent.id });
  expect([String(ntfy.body), new URL(ntfy.url, world.url).searchParams.get("click")]).toEqual([
    "rm -r build",
    world.url + path,
  ]);

  const [, head, claims, signature, key] = /^vapid t=(.+)\.(.+)\.(.+), k=(.+)$/.exec(push.headers.authorization);
  const signer = await crypto.subtle.importKey(
    "raw",
    Buffer.from(key, "base64url"),
    { name: "ECDSA", namedCurve: "P-256" },
    false,
    ["verify"],
  );
  expect(
    await crypto.subtle.verify(
      { name: "ECDSA", hash: "SHA-256" },
      signer,
      Buffer.from(signature, "base64url"),
      Buffer.from(`${head}.${claims}`),
    ),
  ).toBe(true);
  expect(JSON.parse(String(Buffer.from(claims, "base64url"))).aud).toBe(`http://127.0.0.1:${port}`);

  await context.serviceWorkers()[0].evaluate(async (data) => {
    // A made-up event may not prolong the worker's life, so what it would wait for is awaited here.
    const fire = (event) => new Promise((waitUntil) => self.dispatchEvent(Object.assign(event, { waitUntil })));
    await fire(new PushEvent("push", { data }));
    const [notification] = await self.registration.getNotifications();
    await fire(new NotificationEvent("notificationclick", { notification })).catch(() => {});
  }, data);
  await expect(page).toHaveURL(world.url + path);
  await expect(page.getByRole("region", { name: "Request of stuck" })).toContainText("rm -r build");

  status = 410;
  world.cotter("kill", "stuck", "--signal", "KILL");
  await expect.poll(() => fs.readFileSync(world.path("state/web/access.json"), "utf8")).not.toContain("/push");
});

test("it can be installed, and opens while the daemon is away", async ({ page, world }) => {
  await world.logIn(page);
  await page.evaluate("navigator.serviceWorker.ready");
  const { installabilityErrors } = await (await page.context().newCDPSession(page)).send(
    "Page.getInstallabilityErrors",
  );
  expect(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")).toEqual([]);
  await page.reload();
  await expect
    .poll(() => page.evaluate("caches.open('app').then((cache) => cache.keys()).then(String)"))
    .toMatch(/(.*Request){4}/);
  await world.killDaemon();
  await page.goto(`${world.url}/history`);
  await expect(page.getByText("Offline")).toBeVisible();
});
