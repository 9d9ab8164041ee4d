import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { RecallgateError } from "../errors.js";
import { OfflineModel } from "./offline.js";

const DEFAULT_MODEL = "gpt-4.1-mini";
const OPENAI_URL = "https://api.openai.com/v1";

/** The chat model that the environment names, or the offline model if it names none. It contacts nobody. */
export async function chatModelFromEnv(env: Record<string, string | undefined>): Promise<BaseChatModel> {
  const key = env.OPENAI_API_KEY?.trim();
  const url = env.OPENAI_BASE_URL?.trim();
  if (!key && !url) return new OfflineModel();
  if (key && !/^[\x21-\x7e]+$/.test(key)) {
    const problem = "OPENAI_API_KEY holds a space, a line break or a character outside ASCII.";
    throw new RecallgateError("invalid_option", problem, "Copy the key again, with nothing around it.");
  }
  // Always explicit, so that no other variable in the process can send the key elsewhere.
  const configuration = url ? parseBaseUrl(url) : { baseURL: OPENAI_URL };
  const { ChatOpenAI } = await import("@langchain/openai");
  // llama.cpp serves its one model under any name. Calling that by OpenAI's would misreport it, and its context size.
  const unnamed = configuration.baseURL === OPENAI_URL ? DEFAULT_MODEL : "default";
  return new ChatOpenAI({
    model: env.RECALLGATE_MODEL?.trim() || unnamed,
    // The client insists on a key even for a server that takes none.
    apiKey: key || "no-key-configured",
    configuration,
  });
}

/** The value is never quoted in an error: a key pasted into the wrong variable is a common mistake. */
function parseBaseUrl(text: string): { baseURL: string; defaultQuery?: Record<string, string> } {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    const remedy = "Write it like http://localhost:11434/v1.";
    throw new RecallgateError("invalid_option", "OPENAI_BASE_URL isn't an http or https URL.", remedy);
  }
  if (url.username || url.password) {
    const remedy = "Take them out, and put the key in OPENAI_API_KEY.";
    throw new RecallgateError("invalid_option", "OPENAI_BASE_URL holds a user name or password.", remedy);
  }
  const baseURL = url.origin + url.pathname.replace(/(\/chat\/completions)?\/*$/, "");
  return url.search ? { baseURL, defaultQuery: Object.fromEntries(url.searchParams) } : { baseURL };
}
