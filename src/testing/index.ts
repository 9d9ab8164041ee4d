export { createTestDatabase, type TestDatabase } from "./database.js";
export {
  type ModelCall,
  type ModelScript,
  type ModelStep,
  type ScriptedModel,
  scriptedModel,
} from "./scripted-model.js";
export {
  type ChatRequest,
  type RequestMessage,
  type ScriptedServer,
  type ServerScript,
  type ServerStep,
  startScriptedServer,
} from "./scripted-server.js";
export type { ScriptedCall, ScriptedReply } from "./scripted-steps.js";
export type { Fault, RawResponse, RawStream, ServerAnswer, ServerReply } from "./scripted-wire.js";
