import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { environmentTools } from "../../src/tools/environment.js";
import { fileTools } from "../../src/tools/files/tools.js";

let base;
let workspace;
const toolNamed = (name, root = workspace) => fileTools({ workspace: root }).find((tool) => tool.name === name);
const call = (name, args, root) => toolNamed(name, root).invoke(args);
const preview = (name, args) => toolNamed(name).metadata.preview(args);
const put = (path, content) => writeFileSync(join(workspace, path), content);

beforeEach(() => {
  base = mkdtempSync(join(tmpdir(), "recallgate-files-"));
  workspace = join(base, "work");
  for (const folder of ["work", "work-outside"]) mkdirSync(join(base, folder));
  writeFileSync(join(base, "work-outside/secret.txt"), "SECRET");
});
afterEach(() => rmSync(base, { recursive: true }));

test("files are written, listed, read and deleted, in a workspace that is created at the first write", async () => {
  rmSync(workspace, { recursive: true });
  expect(await call("list_files", {})).toBe("The folder is empty.");
  expect(existsSync(workspace)).toBe(false);
  await call("write_file", { path: "..notes/é.txt", content: "héllo\n" });
  expect(await call("list_files", { path: null })).toBe("..notes/");
  expect(await call("read_file", { path: join(workspace, "..notes/é.txt") })).toBe("héllo\n");
  await call("delete_file", { path: "..notes/é.txt" });
  expect(readdirSync(join(workspace, "..notes"))).toEqual([]);
});

describe("nothing outside the workspace is touched or shown", () => {
  beforeEach(() => {
    symlinkSync(join(base, "work-outside"), join(workspace, "folder-link"));
    symlinkSync("../work-outside/secret.txt", join(workspace, "file-link"));
    symlinkSync(join(base, "work-outside/new.txt"), join(workspace, "dangling"));
    symlinkSync(join(base, "work-outside/new"), join(workspace, "dangling-folder"));
  });
  afterEach(() => {
    expect(readdirSync(join(base, "work-outside"))).toEqual(["secret.txt"]);
    expect(readFileSync(join(base, "work-outside/secret.txt"), "utf8")).toBe("SECRET");
  });

  test.each([
    "../work-outside/secret.txt",
    "a/../../work-outside/secret.txt",
    "BASE/work-outside/secret.txt",
    "folder-link/secret.txt",
    "folder-link/deep/new.txt",
    "dangling-folder/new.txt",
    "a\0b",
  ])("through %j", async (given) => {
    const args = { path: given.replace("BASE", base), content: "x" };
    for (const name of ["list_files", "read_file", "write_file", "delete_file"]) {
      await expect(call(name, args)).rejects.toMatchObject({ code: "forbidden" });
    }
    expect(await preview("write_file", args)).toMatch(/^This will fail/);
  });

  test.each(["file-link", "dangling"])("through the link %s, which can itself be deleted", async (path) => {
    for (const name of ["read_file", "write_file"]) {
      await expect(call(name, { path, content: "x" })).rejects.toMatchObject({ code: "forbidden" });
    }
    expect(await preview("delete_file", { path })).not.toContain("SECRET");
    await call("delete_file", { path });
    expect(readdirSync(workspace)).not.toContain(path);
  });

  test("by a write to a hard link", async () => {
    linkSync(join(base, "work-outside/secret.txt"), join(workspace, "hard"));
    await call("write_file", { path: "hard", content: "x" });
    expect(await call("read_file", { path: "hard" })).toBe("x");
  });
});

test("links that stay inside work, also when the workspace is itself one", async () => {
  put("real.txt", "one");
  symlinkSync("real.txt", join(workspace, "alias"));
  symlinkSync(workspace, join(base, "entrance"));
  await call("write_file", { path: "alias", content: "two" }, join(base, "entrance"));
  expect(readFileSync(join(workspace, "real.txt"), "utf8")).toBe("two");
});

test("settings and the embedded database stay closed when the workspace holds them", async () => {
  put(".env", "KEY=1");
  put("recallgate.config.ts", "");
  mkdirSync(join(workspace, "data/recallgate-lock"), { recursive: true });
  symlinkSync(".env", join(workspace, "innocent"));
  expect(await call("list_files", {})).toBe("innocent (link)");
  for (const path of [".env", ".ENV.local", "innocent", "recallgate.config.ts", "data/x", ".recallgate/x"]) {
    await expect(call("read_file", { path })).rejects.toMatchObject({ code: "forbidden" });
    await expect(call("write_file", { path, content: "" })).rejects.toMatchObject({ code: "forbidden" });
  }
});

test("a write keeps the file's mode, and is previewed as a diff", async () => {
  put("run.sh", "one\ntwo\n");
  chmodSync(join(workspace, "run.sh"), 0o750);
  const args = { path: "run.sh", content: "one\n2\n" };
  expect(await preview("write_file", args)).toBe("--- run.sh\n+++ run.sh\n@@ -1,2 +1,2 @@\n one\n-two\n+2");
  expect(await preview("delete_file", args)).toBe("--- run.sh\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two");
  await call("write_file", args);
  expect(statSync(join(workspace, "run.sh")).mode & 0o777).toBe(0o750);
});

test("text reads the same however it was saved, and anything else is refused without a host path", async () => {
  put("windows.txt", Buffer.from("\uFEFFé\r\nb", "utf16le"));
  expect(await call("read_file", { path: "windows.txt" })).toBe("é\nb");
  put("big.txt", "x".repeat(1_000_001));
  put("image.png", Buffer.from([0x89, 0x50, 0, 1, 2, 3, 0, 0xff, 0, 0]));
  const refusals = {
    "big.txt": "too_large",
    "image.png": "invalid_file",
    missing: "not_found",
    ".": "invalid_arguments",
  };
  for (const [path, code] of Object.entries(refusals))
    await expect(call("read_file", { path })).rejects.toMatchObject({ code });
  const error = await call("write_file", { path: "big.txt/x", content: "" }).catch((error) => error);
  expect(error.code).toBe("invalid_file");
  expect(error.message).not.toContain(base);
});

test("the environment brings only the tools that it configures", () => {
  const names = (...args) => environmentTools(...args).map(({ name }) => name);
  expect(names({}, {})).toEqual([]);
  expect(names({}, { RECALLGATE_WORKSPACE: workspace })).toHaveLength(4);
  expect(names({ workspace: false }, { RECALLGATE_WORKSPACE: workspace, SMTP_URL: "smtp://127.0.0.1" })).toEqual([
    "send_email",
  ]);
});
