import { Fragment, type ReactNode, useEffect } from "react";
import { failedWith } from "../api/http.js";
import type { Message, Page } from "../api/shapes.js";
import { useSession } from "../shell/session.js";
import { Failure, Notice, TryAgain } from "../ui/notice.js";
import { Loading } from "../ui/states.js";
import { usePages } from "../ui/use-pages.js";
import { LIVE_MS, useQuery } from "../ui/use-query.js";
import { Composer } from "./composer.js";
import { DeleteThread } from "./delete-thread.js";
import { Reply, StoredMessage, UserMessage } from "./message.js";
import { Unanswered } from "./unanswered.js";
import { useTurn } from "./use-turn.js";
import { Welcome } from "./welcome.js";

const PAGE = 30;
const NO_MESSAGES: Page<Message> = { items: [], nextCursor: null };

interface Props {
  user: string;
  threadId: string;
  /** Set while the conversation is a draft. Called with its first message. */
  onBegin?: () => void;
  onChange(): void;
}

export function Conversation({ user, threadId, onBegin, onChange }: Props): ReactNode {
  const { api } = useSession();

  async function readPage(cursor?: string): Promise<Page<Message>> {
    if (onBegin) return NO_MESSAGES;
    try {
      return await api.messages(threadId, { order: "newest", limit: PAGE, cursor });
    } catch (error) {
      if (failedWith(error, "thread_not_found")) return NO_MESSAGES;
      throw error;
    }
  }
  // Live, because a reviewer's decision elsewhere continues the conversation.
  const transcript = usePages(threadId, readPage, LIVE_MS);
  const messages = transcript.data?.toReversed() ?? [];
  const calls = messages.flatMap(({ toolCalls = [] }) => toolCalls).length;
  const actions = useQuery(
    threadId,
    async () =>
      calls === 0 ? [] : (await api.actions({ threadId, order: "newest", limit: Math.min(calls, 500) })).items,
    LIVE_MS,
  );
  const last = messages.at(-1);
  const lastId = last?.id;
  useEffect(() => {
    if (lastId === undefined) return;
    actions.reload();
    onChange();
  }, [lastId]);

  const turn = useTurn(user, threadId, transcript.reload);
  const { said, task } = turn;
  const isStored = (id: string): boolean => messages.some((message) => message.id === id);
  const streaming = [...turn.replies].filter(([id]) => !isStored(id));
  const caughtUp = said !== undefined && !task.busy && !task.error && isStored(said.id) && streaming.length === 0;
  if (caughtUp) turn.clear();
  const found = turn.failed.find(({ id }) => isStored(id));
  if (found) turn.found(found.id);
  const unanswered = !said && last?.role === "user" ? last : undefined;
  const again = typeof unanswered?.content === "string" ? { id: unanswered.id, text: unanswered.content } : undefined;

  function send(text: string): void {
    onBegin?.();
    turn.send(text);
  }

  return (
    <>
      <div className="scroll from-end">
        <div className="page wide conversation" role="log" aria-label="Conversation" aria-busy={task.busy}>
          {transcript.more && (
            <button type="button" className="button quiet more" onClick={transcript.more}>
              Show earlier messages
            </button>
          )}
          {!transcript.data && !transcript.error && <Loading />}
          {transcript.data?.length === 0 && !said && <Welcome />}
          {messages.map((message) => (
            <StoredMessage
              key={message.id}
              {...{ threadId, message }}
              actions={actions.data ?? []}
              warnings={turn.warnings.get(message.id)}
            />
          ))}
          {unanswered && (
            <Unanswered key={unanswered.id} threadId={threadId} retry={again && (() => turn.retry(again))} />
          )}
          {turn.failed.map((message) => (
            <Fragment key={message.id}>
              <UserMessage text={message.text} />
              <Notice tone="warn" action={<TryAgain onClick={() => turn.retry(message)} />}>
                This message wasn't sent.
              </Notice>
            </Fragment>
          ))}
          {said && !isStored(said.id) && <UserMessage text={said.text} />}
          {streaming.map(([id, text]) => (
            <Reply key={id} text={text} />
          ))}
          {task.busy && streaming.length === 0 && <p className="typing">Working…</p>}
          {said && task.error ? (
            <Failure error={task.error} retry={() => turn.retry(said)} />
          ) : (
            <Failure error={transcript.error ?? actions.error} retry={transcript.reload} />
          )}
        </div>
      </div>
      <Composer busy={task.busy} paused={actions.data?.some(({ status }) => status === "pending")} onSend={send}>
        {messages.length > 0 && <DeleteThread {...{ user, threadId }} onDeleted={onChange} />}
      </Composer>
    </>
  );
}
