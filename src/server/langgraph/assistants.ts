import {
  getConfigTypeSchema,
  getInputTypeSchema,
  getOutputTypeSchema,
  getUpdateTypeSchema,
} from "@langchain/langgraph/zod/schema";
import { z } from "zod";
import { RecallgateError } from "../../errors.js";
import { packageVersion } from "../../version.js";
import { EVERYONE } from "../auth/access.js";
import { type Route, route } from "../route.js";

export const GRAPH_ID = "agent";
/** What LangGraph's servers derive from the graph's id, so that a client that stored it keeps working. */
export const ASSISTANT_ID = "fe096781-5601-53d2-b2f6-0d3403f7e9ca";

const objectSchema = z.record(z.string(), z.unknown());
const assistantSchema = z.object({
  assistant_id: z.string(),
  graph_id: z.string(),
  name: z.string(),
  description: z.string().nullable(),
  version: z.int(),
  config: objectSchema,
  context: objectSchema,
  metadata: objectSchema,
  created_at: z.date(),
  updated_at: z.date(),
});

export function checkAssistant(id: string): void {
  if (id === GRAPH_ID || id === ASSISTANT_ID) return;
  throw new RecallgateError("not_found", "There is no such assistant.", `Use the assistant id "${GRAPH_ID}".`);
}

export function assistantRoutes(): Route[] {
  const [version, started] = [packageVersion(), new Date()];
  const assistant: z.infer<typeof assistantSchema> = {
    ...{ assistant_id: ASSISTANT_ID, graph_id: GRAPH_ID, name: GRAPH_ID, description: null, version: 1 },
    ...{ config: {}, context: {}, metadata: { created_by: "system" }, created_at: started, updated_at: started },
  };
  return [
    route({
      at: "GET /info",
      summary: "What the server supports",
      roles: EVERYONE,
      returns: z.object({ version: z.string(), context: z.string(), flags: z.record(z.string(), z.boolean()) }),
      handle: async () => ({ version, context: "js", flags: { assistants: true, crons: false, langsmith: false } }),
    }),
    route({
      at: "POST /assistants/search",
      summary: "List the one assistant",
      roles: EVERYONE,
      body: z.object({
        graph_id: z.string().nullish(),
        name: z.string().nullish(),
        metadata: objectSchema.nullish(),
        offset: z.int().min(0).nullish(),
      }),
      returns: z.array(assistantSchema),
      async handle({ body: { graph_id, name, metadata, offset } }) {
        const hasMetadata = Object.entries(metadata ?? {}).every(([key, value]) => assistant.metadata[key] === value);
        const isNamed = (graph_id ?? GRAPH_ID) === GRAPH_ID && GRAPH_ID.includes(name?.toLowerCase() ?? "");
        return hasMetadata && isNamed && !offset ? [assistant] : [];
      },
    }),
    route({
      at: "GET /assistants/{assistant_id}",
      summary: "Read the assistant",
      roles: EVERYONE,
      returns: assistantSchema,
      async handle({ params }) {
        checkAssistant(params.assistant_id);
        return assistant;
      },
    }),
    route({
      at: "GET /assistants/{assistant_id}/graph",
      summary: "The graph's nodes and edges",
      roles: EVERYONE,
      returns: objectSchema,
      async handle({ gate, params }) {
        checkAssistant(params.assistant_id);
        return (await gate.graph.getGraphAsync()).toJSON();
      },
    }),
    route({
      at: "GET /assistants/{assistant_id}/schemas",
      summary: "The JSON Schemas of the graph's input, state and context",
      roles: EVERYONE,
      returns: objectSchema,
      async handle({ gate: { graph }, params }) {
        checkAssistant(params.assistant_id);
        const context = getConfigTypeSchema(graph);
        return {
          ...{ graph_id: GRAPH_ID, input_schema: getInputTypeSchema(graph), output_schema: getOutputTypeSchema(graph) },
          ...{ state_schema: getUpdateTypeSchema(graph), config_schema: context, context_schema: context },
        };
      },
    }),
  ];
}
