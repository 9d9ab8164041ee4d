import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";

function blockText(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource":
      return "text" in block.resource ? block.resource.text : `[The binary resource ${block.resource.uri}, not shown]`;
    case "resource_link":
      return `[${block.name}](${block.uri})`;
    default:
      return `[${block.type} of type ${block.mimeType}, not shown]`;
  }
}

/** A result as text, which is all that most model servers take from a tool. */
export function resultText({ content, structuredContent }: CallToolResult): string {
  const hasText = content.some(({ type }) => type === "text");
  const structured = structuredContent === undefined || hasText ? [] : [JSON.stringify(structuredContent)];
  return [...structured, ...content.map(blockText)].join("\n");
}
