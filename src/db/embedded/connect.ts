import { RecallgateError } from "../../errors.js";
import type { Connection } from "../connection.js";

export async function connectToFolder(_dataDir: string, _hooks: object): Promise<Connection> {
  throw new RecallgateError("unsupported", "The embedded database isn't available.", "Set DATABASE_URL.");
}
