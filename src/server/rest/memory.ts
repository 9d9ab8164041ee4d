import { z } from "zod";
import { idSchema } from "../../ids.js";
import { MEMORY_KINDS } from "../../memory/recalled.js";
import { OWNERS } from "../auth/access.js";
import { type Route, route } from "../route.js";
import { memoryOf, ownerQuery } from "./owner.js";
import { hitShape } from "./shapes.js";

const instant = z.union([z.iso.datetime({ offset: true }), z.iso.date()]).optional();

export function memoryRoutes(): Route[] {
  return [
    route({
      // A POST, so that the words stay out of proxies' logs.
      at: "POST /v1/memory/search",
      summary: "Search messages and memories, best first",
      roles: OWNERS,
      query: z.strictObject(ownerQuery),
      body: z.strictObject({
        query: z.string(),
        limit: z.int().min(1).max(200).optional(),
        kinds: z.array(z.enum(MEMORY_KINDS)).optional(),
        threadId: idSchema.optional(),
        ...{ since: instant, until: instant, asOf: instant, history: z.boolean().optional() },
      }),
      returns: z.object({ items: z.array(hitShape) }),
      async handle(request) {
        const { query, ...options } = request.body;
        return { items: await memoryOf(request).search(query, options) };
      },
    }),
  ];
}
