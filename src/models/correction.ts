const OPENING = "Your last reply was discarded and no tool ran. ";
const CLOSING = " Try again.";

/** What a model is told when its reply couldn't be used. */
export function renderCorrection(problem: string): string {
  return OPENING + problem + CLOSING;
}

/** Finds the problem in a text that holds a correction, for the offline model. */
export function readCorrection(text: string): string | undefined {
  const start = text.lastIndexOf(OPENING);
  const end = start < 0 ? -1 : text.indexOf(CLOSING, start);
  return end < 0 ? undefined : text.slice(start + OPENING.length, end);
}
