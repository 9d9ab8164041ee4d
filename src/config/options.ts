import type { RecallgateOptions } from "../options.js";

/** The options that the terminal and Studio open a gate with. */
export async function loadOptions(): Promise<RecallgateOptions> {
  return {};
}
