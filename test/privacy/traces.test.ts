import { describe, expect, it } from "vitest";
import { tracesOf } from "../../src/privacy/traces.js";

describe("a reply that was shown an erased message", () => {
  it.each([
    ["loses its sentences", "user", "Hi. I live by the harbour.", "Hi. I live by the harbour!", "Hi. [erased]!"],
    ["loses its codes", "user", "Use AB-1234 or 55512345", "ab-1234, then 55512345.", "[erased], then [erased]."],
    ["loses a code that is joined to a word", "user", "See AB1234.pdf", "AB1234-related", "[erased]-related"],
    ["loses its addresses", "user", "To a.b@example.com.", "Sent to a.b@example.com.", "Sent to [erased]."],
    ["loses a code with no spaces around it", "user", "密码是AB1234", "你的密码AB1234。", "你的密码[erased]。"],
    ["loses a short sentence that it quotes", "user", "I'm ill.", "“I'm ill.” and “Oh”", "“[erased]” and “Oh”"],
    [
      "loses the agent's quoted words",
      "assistant",
      "Take the pills.",
      "“assistant: Take the pills.”",
      "“assistant: [erased]”",
    ],
  ])("%s", (_, role, text, reply, rest) => {
    expect(tracesOf({ role, text }).removeFrom(reply)).toBe(rest);
  });

  it.each([
    [
      "short words, dates and small numbers",
      "user",
      "Yes. On 2026-03-01, 2nd of 40",
      "Yes, 40 on 2026-03-01, the 2nd.",
    ],
    ["another code", "user", "AB1234", "AB12345"],
    ["the agent's stock phrases", "assistant", "How can I help you?", "How can I help you?"],
  ])("keeps %s", (_, role, text, reply) => {
    expect(tracesOf({ role, text }).removeFrom(reply)).toBe(reply);
  });
});
