version: 1
zh:
  title: 提供方故障
  role: 消防员
  checks:
    retry: "**短暂故障会重试**：遇到 429 和 500 之后，同一请求第三次发出，最终只存一条回复。"
    fallback: "**备用模型接手**：四次尝试都失败后，会话的第二个模型收到问题并作答。"
    cut: "**断流算错误**：回复保留开头的文字并以 `error` 结束，既不重试，也不换备用模型。"
    categories: "**错误有类别**：400、401、403、429 和 500 都让会话回到 `idle`，并留下各自类别的 `error` 回复。只有 429 和 500 会重试。"
    iterations: "**迭代上限有效**：`max_iters` 为 2 时，不停调用工具的模型会得到一次禁用工具的收尾调用，回复以 `exceed_max_iters` 结束。"
    compression: "**过长的上下文会被摘要**：超过上限后先请模型写摘要，再用它顶替旧消息。存储的消息保持完整。"
    log: "**失败会记入日志**：调用失败时，装配函数自己的代码会比成功时多记下一些内容；到达智能体的异常仍是提供方抛出的那一个。"
problem:
  en: >-
    Providers throttle, go down and hang up in mid-sentence, and never while you are testing. A tape does each of
    these on demand. See which faults the service gets over and which it reports, and add logging that changes
    neither.
  zh: >-
    提供方会限流、会宕机、会话说到一半就断线，偏偏你测试的时候从不发生。磁带可以随叫随到地制造这些故障。
    看看哪些故障服务能自己扛过去，哪些会如实上报，再加上一段不改变这两种行为的日志。
bench:
  result: |-
    on_a_429 = $throttled
    on_an_outage = $down
    on_a_cut_stream = $cut
    on_endless_tool_calls = $looping

    # the TODO
    try:
        return await next_handler(**input_kwargs)
    except Exception as error:
        log.warning("The model call failed: %r", error)
        $after_logging
  blocks:
    limit:
      code: max_iters
      about:
        en: Caps the steps of one reply. It is for a model that works and will not stop.
        zh: 限制一条回复的步数，针对的是运转正常却停不下来的模型。
    fallback:
      code: fallback_chat_model_config
      about:
        en: Asks another model, once every attempt at the first has raised.
        zh: 第一个模型的所有尝试都抛出异常之后，改问另一个模型。
    report:
      code: finished_reason = "error"
      about:
        en: Ends the turn and says so. It is the last resort, for when nothing can be tried again unnoticed.
        zh: 结束本轮并如实说明。这是最后的办法，用于已经无法悄悄重来的情形。
    retry:
      code: retry
      about:
        en: Sends the same request again, four times in all. It helps only with a fault that passes quickly.
        zh: 把同一个请求再发一遍，总共四次，只对很快就会过去的故障有用。
    reraise:
      code: 'raise'
      about:
        en: "Lets the same exception go on, after a middleware has seen it."
        zh: "中间件看过之后，让同一个异常继续向上传。"
    swallow:
      code: 'return None'
      about:
        en: "Swallows the exception. The fallback is never asked, and the category is lost."
        zh: "吞掉了异常：备用模型不会被调用，错误类别也丢了。"
  slots:
    throttled:
      takes: [retry]
      empty:
        en: A moment's overload would cost the user a turn.
        zh: 一时的过载就会让用户白问一次。
    down:
      takes: [fallback]
      empty:
        en: The service is down for as long as its provider is.
        zh: 提供方宕机多久，服务就跟着停多久。
    cut:
      takes: [report]
      empty:
        en: '"You owe 1" would pass for the whole answer.'
        zh: “你欠 1”会被当成完整的回答。
      wrong:
        retry:
          en: The first words are already on the reader's screen. A second attempt would write another answer after them.
          zh: 开头几个字已经显示在读者屏幕上了，再试一次只会在后面接上另一个回答。
    looping:
      takes: [limit]
      empty:
        en: Each step succeeds and is paid for, up to the default of 50.
        zh: 每一步都成功，每一步都花钱，直到默认上限 50 步。
    after_logging:
      takes: [reraise]
      empty:
        en: "The agent never learns that the call failed."
        zh: "智能体永远不知道这次调用失败了。"
reasons:
  - en: "**Retry only what can change.** A wrong key is still wrong a second later."
    zh: "**只重试可能好转的故障**：错误的密钥过一秒钟还是错的。"
  - en: "**A category is stored, and not the exception.** Users can read replies, and a provider's message may quote a key. The detail belongs in your log."
    zh: "**存的是类别，不是异常**：回复用户看得到，而提供方的报错里可能带着密钥。细节应该进你的日志。"
  - en: "**Limits end in words.** The closing call and the summary let the model say where it had got to."
    zh: "**到了上限也要有交代**：收尾调用和摘要都给了模型一个机会，说清楚做到了哪一步。"
apis:
  MiddlewareBase.on_model_call:
    en: Wraps the call of each model, with that model's retries inside it.
    zh: 包住对每个模型的调用，该模型的重试都发生在它里面。
  chat_config.react_config.max_iters:
    en: An agent's limit on steps in one reply.
    zh: 智能体在一条回复里的步数上限。
  chat_config.context_config.trigger_ratio:
    en: The share of the model's context at which a summary is made. The default is 0.8.
    zh: 上下文占到模型容量的多大比例时生成摘要，默认 0.8。
pitfalls:
  - en: Retries multiply. With a stock OpenAI credential the SDK makes 3 attempts inside each of AgentScope's 4, which is 12 requests. The tape credential turns the SDK's off.
    zh: 重试会相乘。用自带的 OpenAI 凭据时，AgentScope 的 4 次尝试里每次又有 SDK 的 3 次，共 12 个请求。磁带凭据关掉了 SDK 的重试。
  - en: A cut stream gets no retry and no fallback, and its text looks like an answer. A client must show `finished_reason`.
    zh: 断流既不会重试也不会换备用模型，而且留下的文字看着就像一个回答。客户端必须把 `finished_reason` 显示出来。
  - en: The context's size is estimated as its bytes divided by 4, and a model name that AgentScope does not know gets its class's default size.
    zh: 上下文大小是按字节数除以 4 估算的；AgentScope 不认识的模型名会沿用其模型类的默认容量。
question:
  en: A middleware catches a provider's error and returns the text "Sorry, try later". What stops working?
  zh: 某个中间件捕获了提供方的错误，改为返回一句“抱歉，请稍后再试”。哪些机制会因此失效？
answer:
  en: The fallback is never asked, the reply is stored as completed, monitoring sees no error, and the apology joins the history as something that the model said.
  zh: 备用模型不会被调用，回复被记成正常完成，监控看不到错误，那句道歉还会作为模型说过的话进入历史。
