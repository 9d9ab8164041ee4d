import { RecallgateError } from "../../errors.js";
import { MAX_MEMORY_CHARS } from "../../memory/store/handle.js";
import { metadataSchema } from "../../threads/directory.js";
import { decoded, fieldsOf, firstText } from "./fields.js";
import type { Item, Reading } from "./items.js";
import { readTime } from "./time.js";

/** Reads one file's memories. They must be one person's, unless `sourceUser` says whose to take. */
export function mem0Reader(
  reading: Reading,
  sourceUser: string | undefined,
): (value: unknown, place: string) => Item[] {
  let firstUser: string | undefined;
  return (value, place) => {
    const skip = (reason: string): [] => {
      reading.tally.skip(reason, place);
      return [];
    };
    const fields = fieldsOf(decoded(value));
    const user = firstText(fields.user_id, fields.userId);
    if (sourceUser !== undefined && user !== sourceUser) return skip("other users' memories");
    firstUser ??= user;
    if (user !== undefined && user !== firstUser) {
      const problem = `${reading.name} holds the memories of more than one user: another user_id starts at ${place}.`;
      throw new RecallgateError("invalid_file", problem, "Import one at a time, with --source-user ID.");
    }
    const text = firstText(fields.memory);
    if (text === undefined) return skip("memories with no text");
    if (text.length > MAX_MEMORY_CHARS) return skip(`memories of more than ${MAX_MEMORY_CHARS} characters`);
    const labels = { ...fieldsOf(fields.metadata), ...(fields.categories ? { categories: fields.categories } : {}) };
    const metadata = metadataSchema.safeParse(labels).data;
    if (!metadata) skip("metadata over 64 KB");
    const memory = {
      text,
      createdAt: readTime(
        fields.created_at ?? fields.createdAt ?? fields.updated_at ?? fields.updatedAt,
        place,
        reading,
      ),
      expiresAt: readTime(fields.expiration_date ?? fields.expirationDate, place, reading),
      metadata: Object.keys(labels).length > 0 ? metadata : undefined,
    };
    return [{ memory, place }];
  };
}
