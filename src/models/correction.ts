const OPENING = "Your last reply was discarded and no tool ran. ";
const CLOSING = " Try again.";

/** What a model is told when its reply couldn't be used. */
export function renderCorrection(problem: string): string {
  return OPENING + problem + CLOSING;
}

/** The problem that a correction names, for the offline model. */
export function readCorrection(correction: string): string {
  return correction.replace(OPENING, "").replace(CLOSING, "");
}
