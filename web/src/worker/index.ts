// Shows pushes, and keeps the app's own files so that it opens while the daemon is away. It never sees the API.

const worker = self as unknown as ServiceWorkerGlobalScope;
const MOST_KEPT = 40;

type Note = { title: string; text: string; path: string; tag: string };

async function fetchAndKeep(request: Request, key: string): Promise<Response> {
  const [cache, response] = await Promise.all([caches.open("app"), fetch(request).catch(() => Response.error())]);
  if (!response.ok) return (await cache.match(key)) ?? response;
  const keep = async (copy: Response): Promise<void> => {
    await cache.put(key, copy);
    for (const old of (await cache.keys()).slice(0, -MOST_KEPT)) await cache.delete(old);
  };
  keep(response.clone()).catch(() => {});
  return response;
}

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (pathname.startsWith("/assets/") || pathname === "/icon.svg") {
    event.respondWith(fetchAndKeep(event.request, pathname));
  } else if (event.request.mode === "navigate" && !/^\/v1\/|^\/[^/]+\.\w+$/.test(pathname)) {
    event.respondWith(fetchAndKeep(event.request, "/"));
  }
});

// Each is shown, or Safari would end the subscription.
worker.addEventListener("push", (event) => {
  const { title, text, path, tag }: Note = event.data?.json() ?? { title: "cotter", path: "/" };
  const options = { body: text, tag, data: path, icon: "/icon-192.png", renotify: Boolean(tag) };
  event.waitUntil(worker.registration.showNotification(title, options));
});

async function open(path: string): Promise<void> {
  const [page] = await worker.clients.matchAll({ type: "window" });
  page?.postMessage(path);
  await (page?.focus() ?? worker.clients.openWindow(path));
}

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data));
});
