import type { StructuredToolInterface } from "@langchain/core/tools";
import { emailTool } from "./email.js";
import { fileTools } from "./files/tools.js";

/** The file tools if a workspace is named (`false` overrules the variable), and `send_email` if `SMTP_URL` is set. */
export function environmentTools(
  options: { workspace?: string | false },
  env: Record<string, string | undefined>,
): StructuredToolInterface[] {
  const workspace = options.workspace ?? env.RECALLGATE_WORKSPACE?.trim();
  const url = env.SMTP_URL?.trim();
  return [
    ...(workspace ? fileTools({ workspace }) : []),
    ...(url ? [emailTool({ url, from: env.SMTP_FROM?.trim() || undefined })] : []),
  ];
}
