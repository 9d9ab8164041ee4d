import { createRequire } from "node:module";
import { expect, test, vi } from "vitest";
import { chatter, exchanges, step, user, viewOf, windowWith } from "./support.js";

const encoding = createRequire(import.meta.url)("gpt-tokenizer/encoding/o200k_base");

test("a message is counted once, by its text and not by its id or object", async () => {
  const window = windowWith({ showDate: false });
  const { tokens } = await step(window, viewOf(exchanges(10)));
  const count = vi.spyOn(encoding, "countTokens");
  await step(window, viewOf([...exchanges(10), user("new", "What now?")]));
  expect(count.mock.calls.map(([text]) => text)).toEqual(["What now?"]);
  count.mockRestore();
  expect((await step(window, viewOf([user("u0", chatter(1, 2000))]))).tokens).toBeGreaterThan(tokens * 2);
});
