version: 1
zh:
  title: 持久化
  role: 档案员
  checks:
    history: "**历史会发给模型**：第二次请求里依次有第一个问题、它的回答和第二个问题。"
    pages: "**历史可以分页**：每页三条，用 `before` 向前翻，每条消息恰好出现一次且顺序正确。"
    other_user: "**用户彼此隔离**：别的用户读该会话的消息、状态和事件流都得到 404，也列不出任何智能体。"
    restart: "**进程被杀也不丢**：SIGKILL 之后，新进程读到同样的消息，并随下一个问题发给模型。在 PostgreSQL 上，它们确实是实验数据库里的行。"
problem:
  en: >-
    A model remembers nothing. What looks like memory is the service sending the conversation again with each
    question, and processes are killed and replaced all the time. Make a conversation survive that, on a laptop's
    SQLite and on production's PostgreSQL alike. Every check here runs on both.
  zh: >-
    模型本身没有记忆。看起来像记忆的，其实是服务在每次提问时把整段对话重发了一遍，而进程随时可能被杀掉、被替换。
    请让对话挺过这一切，无论用的是本机的 SQLite 还是生产环境的 PostgreSQL。本课每项检查都会在两者上各跑一遍。
bench:
  result: |-
    in_production = AsyncSQLAlchemyStorage($production)  # arrives as `given`

    # the TODO
    return given or AsyncSQLAlchemyStorage($laptop)
  blocks:
    postgres:
      code: '"postgresql+asyncpg://db/agents"'
      about:
        en: A server that outlives any one machine, and that many replicas can share.
        zh: 独立的数据库服务器，不随某台机器消失，还能被多个副本共用。
    memory:
      code: '"sqlite+aiosqlite:///:memory:"'
      about:
        en: This database lives in the process, and dies with it.
        zh: 这个数据库活在进程里，进程一死它就没了。
    file:
      code: f"sqlite+aiosqlite:///{work}/service.db"
      about:
        en: One file at a fixed place, which the next process opens again.
        zh: 位置固定的一个文件，下一个进程会再次打开它。
    blocking:
      code: '"postgresql://db/agents"'
      about:
        en: With no driver named, SQLAlchemy picks its default one. Name the asynchronous driver that you installed.
        zh: 不写驱动名，SQLAlchemy 就会选它的默认驱动。应当写明你安装的那个异步驱动。
  slots:
    laptop:
      takes: [file]
      empty:
        en: There is no default database. Choose one that needs no server.
        zh: 没有默认数据库。选一个不需要服务器的。
      wrong:
        postgres:
          en: A laptop has no such server. Production passes its own storage in, as `given`.
          zh: 笔记本上没有这台服务器。生产环境会通过 `given` 传入自己的存储。
    production:
      takes: [postgres]
      empty:
        en: Choose one that a second machine can reach.
        zh: 选一个第二台机器也能访问的。
      wrong:
        file:
          en: The file goes when its container does, and a replica on another machine has a different one.
          zh: 容器一销毁，文件就跟着没了；另一台机器上的副本看到的也是另一个文件。
reasons:
  - en: "**The agent is rebuilt for every turn.** It is loaded from the session's stored state, so any process can run the next turn."
    zh: "**智能体每轮都会重建**：它从会话的存储状态中加载，所以下一轮可以交给任何一个进程。"
  - en: "**Messages and context are kept apart.** People read the messages, which stay whole. The model reads the context, which may be summarised."
    zh: "**消息和上下文分开保存**：消息给人看，始终完整；上下文给模型看，可能被压缩成摘要。"
  - en: "**Pages go backwards from a message.** An offset would shift whenever a new message arrived."
    zh: "**以某条消息为界向前翻页**：如果用偏移量，每来一条新消息，位置就会错开。"
apis:
  GET /sessions/{id}/messages?limit&before:
    en: The newest page, oldest message first. While `has_more` is true, pass its first id as `before`.
    zh: 返回最新一页，页内从旧到新。只要 `has_more` 为真，就把本页第一条的 id 作为 `before` 继续读。
  X-User-ID:
    en: The owner under which every record is stored and looked up.
    zh: 每条记录都按这个所有者来保存和查找。
  AGENARC_POSTGRES_URL:
    en: A server on which the lab may create a database of its own. Without it, the lab starts a throwaway one.
    zh: 指定一台服务器，实验会在上面新建自己的数据库。不设置则临时启动一台，用完即删。
pitfalls:
  - en: "`X-User-ID` is believed as it is sent. Put something in front of the service that authenticates people and sets it."
    zh: "`X-User-ID` 写什么服务就信什么。必须在服务前面加一层，由它验证身份并设置这个请求头。"
  - en: Another user cannot read a session, but in AgentScope 2.0.11 their `POST /chat/` to it answers 200, and on SQL storage adds an error reply to the owner's history. No check here claims otherwise.
    zh: 别的用户读不到你的会话，但在 AgentScope 2.0.11 中，他们对该会话调用 `POST /chat/` 会得到 200，在 SQL 存储上还会往你的历史里添一条错误回复。本课的检查没有掩盖这一点。
  - en: A reply is stored when it ends. A kill in mid-reply keeps the question and loses the answer.
    zh: 回复在结束时才写入存储。回复到一半时进程被杀，问题还在，回答却丢了。
question:
  en: After a restart the messages can still be read. Why does the lab go on to ask another question?
  zh: 重启之后消息已经能读到了，实验为什么还要再问一个问题？
answer:
  en: The model is sent the session's context, which is stored apart from the messages. Only a new request shows that the context survived too.
  zh: 发给模型的是会话的上下文，它和消息是分开存的。只有再发一次请求，才能证明上下文也保住了。
