/** The tools whose results repeat what memory already holds. */
export const READING_TOOLS: readonly string[] = ["search_memory", "read_message"];
/** The tools whose text comes back in later prompts. */
export const WRITING_TOOLS: readonly string[] = ["remember", "correct_memory", "edit_block"];

/** Memory's own tools leave no episodes and are never extracted from, or memory would feed on itself. */
export function isMemoryTool(tool: string): boolean {
  return tool === "forget_memory" || READING_TOOLS.includes(tool) || WRITING_TOOLS.includes(tool);
}

/** After one of these, what a run recalled may no longer hold. */
export function changesMemories(tool: string): boolean {
  return tool === "correct_memory" || tool === "forget_memory";
}
