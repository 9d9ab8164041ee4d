const SYLLABLES = "ba ce di fo gu ha ke li mo nu pa re si to vu wa".split(" ");

/** Repeatable numbers between 0 and 1. */
export function seeded(seed: number): () => number {
  let state = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Makes sentences of 200 bytes from 4,096 words, a few of them frequent and most rare, as in speech. */
export function sentences(seed: number): () => string {
  const random = seeded(seed);
  const word = (): string => {
    const rank = Math.floor(4096 ** random());
    return [8, 4, 0].map((shift) => SYLLABLES[(rank >> shift) & 15]).join("");
  };
  return () => `${Array.from({ length: 29 }, word).join(" ").slice(0, 199)}.`;
}

export const mean = (numbers: number[]): number => numbers.reduce((sum, n) => sum + n, 0) / numbers.length;
export const median = (numbers: number[]): number =>
  numbers.toSorted((a, b) => a - b)[numbers.length >> 1] ?? Number.NaN;
