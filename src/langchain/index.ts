export { type MiddlewareOptions, recallgateMiddleware } from "./middleware.js";
export { RecallgateStore, type StoreOptions } from "./store.js";
