version: 1
zh:
  title: 提示词与备用提供方
  role: 绘图员
  checks:
    answer: "**问题得到回答**：`payload` 作为用户消息送达模型，模型的回复就是流程的答案。"
    prompt: "**只有提示词是模板**：系统提示词里有输入中的 `customer`，用户文字里的花括号保持原样。"
    history: "**对话可以继续**：在第一次的上下文上再运行一次，会重发第一个问题及其回答。"
    retry: "**429 原地重试**：遇到一次 429 后再问同一个提供方，运行成功。"
    fallback: "**第二个提供方接手**：连续三次 503 之后，另一个提供方收到同样的提示词，它的回复成为答案。"
    outage: "**全面故障不会被掩盖**：所有提供方都失败时，运行以 `failed` 结束，错误信息里给出状态码。"
problem:
  en: >-
    A flow is an agent drawn as a graph, in which nodes do the work and edges carry values. The smallest useful one
    takes a question, adds it to a conversation, asks a model and gives the answer. Draw it so that it knows the
    customer's name, and still answers when its first provider is down.
  zh: >-
    流程就是画成图的智能体：节点干活，边传递数值。最小的实用流程接收一个问题，把它加进对话，询问模型，再给出答案。
    请把它画出来，让它知道顾客的名字，并且在第一个提供方宕机时仍能作答。
bench:
  result: |-
    {"id": "model", "type": "LLM_Task", "config": {
      "system_prompt": $system_prompt,
      "providers": $providers
    }}
    {"id": "remember", "config": {"history": "chat"}}
  blocks:
    one:
      code: '["openai"]'
      about:
        en: A list of one provider. When its three attempts fail, so does the run.
        zh: 只有一个提供方的列表。它的三次尝试都失败，整次运行也就失败了。
    path:
      code: '"prompts/system.pt"'
      about:
        en: Without `agrc://` this is only text, and the model would be sent the file's name.
        zh: 没有 `agrc://`，这就只是一段文字，模型收到的会是文件名。
    two:
      code: '["openai", "anthropic"]'
      about:
        en: A list of providers, which are tried in turn, each with its own key and protocol.
        zh: 提供方列表，依次尝试，各用各的密钥和协议。
    address:
      code: '"agrc://prompts/system.pt"'
      about:
        en: A file of the bundle, which is read as a template at each call.
        zh: 流程包里的一个文件，每次调用时都会作为模板读入。
  slots:
    system_prompt:
      takes: [address]
      empty:
        en: The model gets the conversation, and no instructions.
        zh: 模型只收到对话，没有任何指示。
    providers:
      takes: [two]
      empty:
        en: The flow depends on whichever providers its user has set up.
        zh: 用哪个提供方，全看运行它的人配置了什么。
reasons:
  - en: "**Templates expand once.** Your config and prompt files are templates. What a user types is data, so it cannot read the context."
    zh: "**模板只展开一次**：配置和提示词文件是模板，用户输入的是数据，所以它读不到上下文。"
  - en: "**A flow names providers, and holds no keys.** The same bundle runs on a tape, on your machine and on someone else's."
    zh: "**流程只写提供方的名字，不存密钥**：同一个流程包可以在磁带上、在你的机器上、在别人的机器上运行。"
  - en: "**Failure is loud.** A failed call fails the run, unless the flow says how to handle it."
    zh: "**失败不会悄无声息**：除非流程写明如何处理，否则调用失败就是运行失败。"
apis:
  Prompt_Builder:
    en: Adds a message to the conversation that `history` names, and gives all of it.
    zh: 往 `history` 指定的对话里添一条消息，并输出整段对话。
  LLM_Task:
    en: Calls a model with `messages`, and gives its `response`.
    zh: 用 `messages` 调用模型，并输出 `response`。
  agenarc run BUNDLE --input JSON:
    en: Runs a flow. The input's keys start its context.
    zh: 运行流程，输入里的各个键构成初始上下文。
pitfalls:
  - en: "`history` defaults to the node's own id, so two Prompt_Builders keep two conversations unless you name one."
    zh: "`history` 默认取节点自己的 id，所以不指定同一个名字的话，两个 Prompt_Builder 会各记各的对话。"
  - en: A misspelt name in a template expands to nothing. Check what was sent.
    zh: 模板里拼错的名字会展开成空白，所以要检查实际发出的内容。
  - en: A `model` on the node goes to every provider in the list. Give each entry its own.
    zh: 写在节点上的 `model` 会发给列表里的每个提供方。应当给每一项单独指定。
question:
  en: What could a customer do if their message were expanded as a template?
  zh: 假如顾客的消息也被当作模板展开，他能做什么？
answer:
  en: They could type `{{context}}` and have the model read back everything in it, which may include other people's conversations.
  zh: 他可以输入 `{{context}}`，让模型把上下文里的一切念出来，其中可能有别人的对话。
