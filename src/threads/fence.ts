/** Proof that the writer holds a thread's lease. The SQL function `recallgate.hold` checks it. */
export interface Fence {
  threadId: string;
  token: string;
}
