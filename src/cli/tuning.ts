import module from "node:module";
import { setFlagsFromString } from "node:v8";

/** From Node 22.8 on, later starts reuse the libraries' compiled code. NODE_DISABLE_COMPILE_CACHE=1 turns it off. */
export function cacheCompiledCode(): void {
  Reflect.get(module, "enableCompileCache")?.();
}

/** V8 prints an error for a flag that it doesn't know, so the flag is for the releases that it was tried on. */
const LAST_NODE_TRIED = 24;

/**
 * V8 would optimize much of the embedded Postgres for the sake of its start alone, which costs more than the start.
 * Code that stays hot is still optimized. Call it after the imports: a changed flag voids the cached compiled code.
 */
export function optimizeOnlyHotCode(): void {
  if (Number.parseInt(process.versions.node, 10) <= LAST_NODE_TRIED)
    setFlagsFromString("--wasm-tiering-budget=200000000");
}
