version: 1
zh:
  title: 流式输出
  role: 播音员
  checks:
    order: "**事件按序到达**：`REPLY_START` 与 `REPLY_END` 之间依次是模型调用及其文本块。增量就是模型的各个片段，拼起来等于存储的回复。"
    cursor: "**凭游标续读**：回复进行到一半时带 `after` 连上来的读者，先立刻补齐错过的内容，再收到其余部分；既没有上一轮的事件，也没有重复。"
    busy: "**运行中返回 409**：回复期间状态为 `running`，第二条消息被拒绝，也不会被保存。"
    interrupt: "**中断后保留文字**：回复以 `interrupted` 结束，已发出的文字得以保留，下一轮照常进行。"
    middleware: "**中间件确实在路径上**：普通响应和事件流都带着它加的响应头，可见上面的事件都经过了它。"
problem:
  en: >-
    A reply takes seconds, and people want to read it as it is written. Meanwhile their connection drops, they
    send again, or they press stop. The lab holds the model in mid-sentence and does all three over a real socket,
    through a middleware of yours.
  zh: >-
    一条回复要写好几秒，用户希望边写边看。与此同时，他们可能掉线，可能再发一条，也可能按下停止键。
    本实验让模型停在半句话上，在真实的套接字上把这三件事都做一遍，而且全程经过你写的中间件。
bench:
  result: |-
    cursor = $first
    stream = $second
    $third

    # the TODO
    $forward
  blocks:
    chat:
      code: post("/chat/", question)
      about:
        en: Starts the turn. It belongs after the subscription, since the event log is trimmed when a turn ends.
        zh: 开始这一轮。它应当排在订阅之后，因为一轮结束时事件日志就会被清理。
    bare:
      code: get("/stream")
      about:
        en: With no cursor, the stream begins with the last turn's `REPLY_END`, which looks like the end of yours.
        zh: 不带游标时，流的第一个事件是上一轮的 `REPLY_END`，看起来就像你这一轮已经结束了。
    cursor:
      code: get("/messages")["event_cursor"]
      about:
        en: Marks where the stored messages end. It is read first, so that the stream can take over there.
        zh: 标出已存消息的终点。先读到它，事件流才能从这里接上。
    after:
      code: get("/stream", after=cursor)
      about:
        en: Gives every event since the cursor, then stays open. It needs the cursor, and comes before the question.
        zh: 先给出游标之后的所有事件，然后保持连接。它需要游标，并且要排在提问之前。
    awaited:
      code: 'await send(message)'
      about:
        en: "Hands one message to the server at once. It belongs in the middleware."
        zh: "立刻把一条消息交给服务器。它应当写在中间件里。"
    unawaited:
      code: 'send(message)'
      about:
        en: "Without `await` this only makes a coroutine. Nothing is sent, and every request gets a 500."
        zh: "没有 `await`，它只是创建了一个协程：什么都没发出去，每个请求都得到 500。"
  slots:
    first:
      takes: [cursor]
      empty:
        en: The client does not know where its history ends.
        zh: 客户端不知道自己手里的历史到哪儿为止。
    second:
      takes: [after]
      empty:
        en: Nobody listens, so the reply appears only when it is stored.
        zh: 没有人在听，回复要等存下来之后才看得到。
    third:
      takes: [chat]
      empty:
        en: The stream stays open and silent.
        zh: 事件流一直开着，却没有动静。
    forward:
      takes: [awaited]
      empty:
        en: "No response ever leaves the middleware."
        zh: "没有任何响应能离开中间件。"
reasons:
  - en: "**A turn does not belong to a connection.** It goes on when its reader leaves, and any number of readers can follow it."
    zh: "**一轮对话不属于某个连接**：读者走了它照样继续，多少个读者都可以同时跟进。"
  - en: "**One turn at a time.** Two turns would load the same state, and the later one would overwrite the other."
    zh: "**同一时间只跑一轮**：两轮同时跑会加载同一份状态，后结束的会覆盖先结束的。"
  - en: "**What was shown is kept.** After an interrupt, the history agrees with what the person saw."
    zh: "**显示过的就要留下**：中断之后，历史记录与用户看到的内容一致。"
apis:
  GET /sessions/{id}/stream?after:
    en: Server-sent events, with one JSON event on each `data:` line.
    zh: 服务器推送事件（SSE），每个 `data:` 行是一个 JSON 事件。
  POST /sessions/{id}/interrupt:
    en: Answers 202 at once. The turn ends a moment later.
    zh: 立即返回 202，对话稍后才真正结束。
  extra_middlewares:
    en: ASGI middleware around every route, the stream included.
    zh: 包在所有路由外面的 ASGI 中间件，事件流也不例外。
pitfalls:
  - en: The stream never closes by itself. Anything that waits for the whole body, such as a buffering proxy or httpx's `ASGITransport`, waits for ever.
    zh: 事件流不会自行关闭。凡是要等完整响应体的东西，比如带缓冲的代理或 httpx 的 `ASGITransport`，都会永远等下去。
  - en: "`REPLY_END` comes just before the session is released, so a message sent on seeing it can still get 409. Retry it."
    zh: "`REPLY_END` 比会话释放早一点点，一看到它就发消息仍可能得到 409，重试即可。"
  - en: The cursor moves only when a turn is stored. A reader who reconnects gets the current reply from its start, and must drop what it had.
    zh: 游标只在一轮对话存下来时才前进。重连的读者会从头收到当前回复，所以要先丢掉手里已有的那部分。
question:
  en: Why does `POST /chat/` not simply return the stream?
  zh: 为什么 `POST /chat/` 不干脆直接返回事件流？
answer:
  en: The turn would then have one reader, and no way back in after a lost connection. Turns that a schedule or a teammate starts have no request to answer at all.
  zh: 那样一轮对话就只能有一个读者，掉线之后也回不来。何况由定时任务或队友发起的对话，根本没有可以回应的请求。
