import type { BaseMessage } from "@langchain/core/messages";
import type { RecalledText } from "../recalled-block.js";
import { clip } from "./reports.js";

const ASKING =
  /^(who|what|when|where|why|how|which|whose|(do|does|did|is|are|am|was|were|can|have) (i|you|we|my)|tell me|remind me (of|what|who|where|when)|recall)\b/i;
const FILLER = new Set(
  `a about again am an and any anything are at be can did do does earlier far for from had has have how i in is it just
  know last me my myself of on or our please recall remember remind s said say so tell that the there this time to told
  was we were what when where which who whose why with you your`.split(/\s+/),
);
const MAX_QUOTES = 5;
const MAX_QUOTE = 400;

export function isQuestion(text: string): boolean {
  return /[?？]$/.test(text) || ASKING.test(text);
}

/** Words cut to a rough stem, and pairs of characters in scripts that have no spaces. */
function termsOf(text: string): Set<string> {
  const words = text.toLowerCase().match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+|[\p{L}\p{N}]+/gu) ?? [];
  return new Set(
    words.flatMap((word) => {
      if (FILLER.has(word)) return [];
      if (/^\p{N}/u.test(word)) return word;
      if (!/^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/u.test(word))
        return word.replace(/(?<=...)(ing|e[ds]|[es])$/, "").slice(0, 6);
      return Array.from(word, (_, at) => word.slice(at, at + 2));
    }),
  );
}

interface Source {
  text: string;
  where: string;
  recalled?: boolean;
}

/** What the prompt holds besides the question, most recent first. */
function sourcesIn(items: RecalledText[], earlier: BaseMessage[]): Source[] {
  const window = earlier.toReversed().flatMap((message): Source[] => {
    if (message.type === "human") return [{ text: message.text, where: "this conversation" }];
    if (message.type === "tool") return [{ text: message.text, where: "a tool's result" }];
    if (message.type !== "system") return [];
    // Only what is inside a tag is memory: the rest of the system message is instructions.
    const sections = [...message.text.matchAll(/<(summary|block)\b[^<>]*>([^<]*)/g)];
    return sections.flatMap(([, tag, body = ""]) =>
      body.split("\n").map((line) => ({
        text: line.replaceAll("&lt;", "<").replaceAll("&amp;", "&"),
        where: tag === "summary" ? "the summary" : "a memory block",
      })),
    );
  });
  const recalled = items.map(({ text, kind, date, trust }) => ({
    text,
    where: `${trust === "untrusted" ? "untrusted " : ""}${kind}, ${date}`,
    recalled: true,
  }));
  return [...window, ...recalled]
    .map((source) => ({ ...source, text: source.text.trim() }))
    .filter(({ text }) => text !== "" && !isOnlyQuestion(text) && !text.includes("[offline model]"));
}

function isOnlyQuestion(text: string): boolean {
  return isQuestion(text) && !/[.!。]\s/.test(text);
}

/** The part of a long text that shares most with the question. */
function bestPart(text: string, overlap: (text: string) => number): string {
  if (text.length <= MAX_QUOTE) return text;
  const sentences = text.split(/(?<=[.!?。\n])\s+/).map((sentence) => ({ sentence, score: overlap(sentence) }));
  return clip(sentences.reduce((best, next) => (next.score > best.score ? next : best)).sentence, MAX_QUOTE);
}

/** Answers by quoting. It never words an answer of its own, as it has no way to know that one is true. */
export function answerQuestion(question: string, items: RecalledText[], earlier: BaseMessage[]): string {
  const wanted = termsOf(question);
  const overlap = (text: string) => [...termsOf(text)].filter((term) => wanted.has(term)).length;
  const scored = sourcesIn(items, earlier).map((source) => ({ ...source, score: overlap(source.text) }));
  // Recall may have matched by meaning, so what it found counts even with no word in common.
  const found = scored
    .filter(({ score, recalled }) => score > 0 || recalled || wanted.size === 0)
    .sort((a, b) => b.score - a.score);
  const best = found[0]?.score ?? 0;
  const quotes = found
    .filter(({ text, score }, at) => score * 2 >= best && found.findIndex((other) => other.text === text) === at)
    .slice(0, MAX_QUOTES)
    .map(({ text, where }) => `- “${bestPart(text, overlap)}” (${where})`);
  if (quotes.length === 0) return "I found nothing about that. I can only quote what I have been told.";
  return `This is what I found:\n${quotes.join("\n")}`;
}
