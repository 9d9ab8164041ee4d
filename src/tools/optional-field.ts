import { z } from "zod";

/**
 * A tool's field that may be left out. Some models send null for that, so null is taken. The published schema doesn't
 * say so: a union costs tokens in every prompt, and not every provider accepts one.
 */
export function optionalField<Field extends z.ZodString | z.ZodNumber>(
  field: Field,
): z.ZodOptional<z.ZodNullable<Field>> {
  return z.nullable(field).optional().meta({ anyOf: undefined, type: field.def.type });
}
