// Pi's own tools, in one warm process, on the inputs of tools.rs. Its argument is the folder of Pi's package.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const pi = await import(path.resolve(process.argv[2], "dist/index.js"));
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "pi-"));
const [read, write, edit, bash] = [pi.createReadTool, pi.createWriteTool, pi.createEditTool, pi.createBashTool].map((make) => make(folder));

async function time(what, runs, tool, input, prepare = () => {}) {
  const times = [];
  while (times.length < runs) {
    prepare();
    const began = performance.now();
    const { details } = await tool.execute("call", input);
    times.push(performance.now() - began);
    if (details?.fullOutputPath) fs.rmSync(details.fullOutputPath);
  }
  const median = times.sort((one, other) => one - other)[runs >> 1];
  console.log(`Pi: ${what}`.padEnd(28), median.toFixed(3).padStart(10), "ms");
}

const digits = (number, width) => String(number).padStart(width, "0");
for (const [size, lines, runs] of [["1 KB", 20, 201], ["1 MB", 20_000, 21], ["50 MB", 1_000_000, 3]]) {
  const line = (_, number) => `    let value_${digits(number, 7)} = compute("input", ${digits(number % 99_991, 5)});\n`;
  const content = Array.from({ length: lines }, line).join("");
  const change = (quoted) => ({ edits: [{ oldText: `value_${digits(lines / 2, 7)} = compute(${quoted}`, newText: "changed = compute(1" }] });
  for (const [what, tool, input] of [
    ["read", read, {}],
    ["read the end", read, { offset: lines - 10 }],
    ["write", write, { content }],
    ["exact edit", edit, change('"input"')],
    ["fuzzy edit", edit, change("“input”")],
  ]) {
    await time(`${what}, ${size}`, runs, tool, { path: "a", ...input }, () => fs.writeFileSync(path.join(folder, "a"), content));
  }
}
await time("bash, true", 101, bash, { command: "true" });
await time("bash, 1 GB", 3, bash, { command: "yes 'a line of a build log, with some words in it' | head -c 1000000000" });
fs.rmSync(folder, { recursive: true });
