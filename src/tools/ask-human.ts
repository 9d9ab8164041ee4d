import { type StructuredToolInterface, tool } from "@langchain/core/tools";
import { z } from "zod";
import { actionContext, type ToolTraits } from "./traits.js";

/** Lets the agent hand an uncertain case to a reviewer, who answers with a `respond` decision. */
export function askHumanTool(): StructuredToolInterface {
  return tool(
    (_, config) =>
      actionContext(config).reviewed
        ? "The reviewer says yes."
        : "Nobody was asked: the policy allows this tool without review.",
    {
      name: "ask_human",
      description: "Ask a human reviewer when unsure whether or how to act.",
      schema: z.object({ question: z.string() }),
      metadata: { readOnly: true, defaultPolicy: "review" } satisfies ToolTraits,
    },
  );
}
