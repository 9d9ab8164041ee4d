export const ERASED = "[erased]";

/** Anything shorter is too likely to be the reply's own words, unless it stands in quotation marks. */
const SHORTEST_PASSAGE = 12;
const SHORTEST_CODE = 6;
const MOST_TRACES = 1000;

/** ASCII only, so that a code is found in a script that puts no spaces around it. */
const WORD = /[a-z\d]+(?:[-_.+@][a-z\d]+)*/gi;
const PART = /[a-z\d]+/gi;
/** A quotation may start with its speaker, as recall shows it. */
const QUOTED = /([“"](?:(?:user|assistant|tool): )?)([^“”"\n]+)(?=[”"])/g;

/** What of an erased text can be recognized in a reply. */
export interface Traces {
  /** A reply that repeats anything holds one of these, in some case. */
  needles: string[];
  removeFrom(reply: string): string;
}

/** The sentences of a text, without their closing marks. */
function sentencesOf(text: string): string[] {
  return text.split(/[.!?](?:\s+|$)|[。！？\n]/).flatMap((sentence) => sentence.trim() || []);
}

/** A mail address, a long number, or letters mixed with digits: a reply that has one didn't think of it itself. */
function isCode(word: string): boolean {
  return word.length >= SHORTEST_CODE && (/@|\d{6}/.test(word) || (/\d/.test(word) && /[a-z]/i.test(word)));
}

/** The agent's own sentences recur by habit, so with the `role` "assistant" they count only in quotation marks. */
export function tracesOf({ text, role }: { text: string; role?: string }): Traces {
  const sentences = new Set([...new Set(sentencesOf(text))].slice(0, MOST_TRACES));
  const passages = role === "assistant" ? [] : [...sentences].filter(({ length }) => length >= SHORTEST_PASSAGE);
  const words = [WORD, PART].flatMap((pattern) => text.match(pattern) ?? []);
  const codes = new Set(words.filter(isCode).map((code) => code.toLowerCase()));
  const uncode = (word: string): string => (codes.has(word.toLowerCase()) ? ERASED : word);
  const unquote = (whole: string, opening: string, inner: string): string => {
    const quoted = sentencesOf(inner);
    return quoted.length > 0 && quoted.every((one) => sentences.has(one)) ? opening + ERASED : whole;
  };
  return {
    needles: [...sentences, ...[...codes].slice(0, MOST_TRACES)],
    removeFrom: (reply) =>
      passages
        .reduce((rest, passage) => rest.replaceAll(passage, ERASED), reply)
        .replace(QUOTED, unquote)
        .replace(WORD, uncode)
        .replace(PART, uncode),
  };
}
