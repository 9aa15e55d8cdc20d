import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The daemon embeds this folder. It is committed, so that installing cotter needs no Node.
    outDir: "../crates/daemon/app",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      input: { index: "index.html", worker: "src/worker/index.ts" },
      output: { entryFileNames: ({ name }) => (name === "worker" ? "worker.js" : "assets/[name]-[hash].js") },
    },
  },
});
