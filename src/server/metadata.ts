import { z } from "zod";
import { metadataSchema } from "../threads/directory.js";

/** The library's schema is recursive, and the OpenAPI document needn't spell out what JSON is. */
export const wireMetadataSchema = z
  .record(z.string(), z.unknown())
  .transform((value): unknown => value)
  .pipe(metadataSchema)
  .transform((value) => value as z.input<typeof metadataSchema>);
