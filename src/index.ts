export type { Action, ActionStatus, Requirements } from "./actions/action.js";
export type { Reviewer } from "./actions/authority.js";
export type { Decision } from "./actions/decision.js";
export type { Grant } from "./actions/grants.js";
export type { Policy, PolicyCall, PolicyFunction, PolicyRule } from "./actions/policy.js";
export type { ActionFilter, AuditEntry, AuditFilter } from "./actions/queries.js";
export type { ActionRequest, ReviewRequest } from "./actions/review-request.js";
export type { Suggestion } from "./actions/suggest-rules.js";
export type { DatabaseTarget } from "./db/target.js";
export { type ErrorCode, RecallgateError } from "./errors.js";
export type { Context, State } from "./graph/state.js";
export type { AgentGraph } from "./graph/wiring.js";
export type { Job } from "./jobs/queue.js";
export type { Logger } from "./logger.js";
export type { Block } from "./memory/blocks/block.js";
export type { Blocks } from "./memory/blocks/blocks.js";
export type { MemoryChange } from "./memory/consolidate/changes.js";
export type { DocumentResult } from "./memory/documents/handle.js";
export type { Entity } from "./memory/entities/entities.js";
export type { ArgumentEvidence, Evidence, EvidenceItem } from "./memory/evidence/evidence.js";
export type { ExtractionReport } from "./memory/ingest/extract.js";
export type { TranscriptMessage } from "./memory/message.js";
export type { MemoryOptions } from "./memory/options.js";
export type { MemoryKind, Trust } from "./memory/recalled.js";
export type { ReindexOptions, SearchHit, SearchOptions, SearchStatus } from "./memory/search/search.js";
export type { SpaceGrant } from "./memory/spaces/grants.js";
export type { RememberOptions } from "./memory/store/handle.js";
export type { MemorySource } from "./memory/store/read.js";
export type { MemoryRecord } from "./memory/store/record.js";
export type { TurnUsage } from "./memory/usage.js";
export type { Reranker } from "./models/embeddings/reranker.js";
export { defineConfig, type RecallgateOptions } from "./options.js";
export type { Receipt } from "./privacy/receipt.js";
export { openRecallgate, type Recallgate } from "./recallgate.js";
export type { ThreadFilter, ThreadInfo, Threads } from "./threads/directory.js";
export type { OwnerSelector } from "./threads/scope.js";
export { type EmailOptions, emailTool } from "./tools/email.js";
export { fileTools } from "./tools/files/tools.js";
export { OutcomeUnknownError } from "./tools/outcome-unknown.js";
export { type ActionContext, actionContext, type ToolTraits } from "./tools/traits.js";
export { type CheckpointImportOptions, importCheckpoints } from "./transfer/checkpoints.js";
export { type ExportSelector, exportData, restoreThread, saveThread } from "./transfer/export.js";
export { type ImportOptions, importData } from "./transfer/import.js";
export type { ExportRecord } from "./transfer/own/format.js";
export type { ImportReport } from "./transfer/report.js";
export type { Actions, Decided, DecideOptions } from "./turns/actions.js";
export { type Memory, toolMemory } from "./turns/memory.js";
export type { MessageInput } from "./turns/thread-memory.js";
export type { Importance } from "./window/importance.js";
export type { WindowOptions } from "./window/options.js";
export {
  alternateRoles,
  type Processor,
  type PromptDraft,
  tokenLimiter,
  toolResultFilter,
} from "./window/processors.js";
export type { ReplyExplanation } from "./window/summaries.js";
export type { Summary } from "./window/summary.js";
