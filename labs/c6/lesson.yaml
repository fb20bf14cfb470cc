version: 1
zh:
  title: 总线与团队
  role: 调度员
  checks:
    task: "**成员收到任务**：`AgentCreate` 开启一个独立会话，任务经收件箱送达模型，其中不含队长的对话。"
    report: "**汇报唤醒队长**：成员的 `TeamSay` 进入空闲队长的收件箱，开启一轮没有用户参与的对话。"
    status: "**状态**：一个副本正在运行时，另一个副本在 Redis 总线上报告 `running`，在内存总线上则错误地报告 `idle`。"
    events: "**事件**：连在另一个副本上的读者，在 Redis 总线上能收到本轮事件，在内存总线上一个也收不到。"
    interrupt: "**中断**：两种总线下另一个副本都会接受中断请求，但只有用 Redis 时对话才真的停下。"
problem:
  en: >-
    Behind a load balancer, the question goes to one process and the stop button to another. Agents in a team
    have the same trouble, since each is a session that may run anywhere. Both need the bus. Run two real replicas
    on Redis, then again in memory, and see what a shared database alone does not give you.
  zh: >-
    在负载均衡器后面，提问落到一个进程，停止按钮却落到另一个。团队里的智能体也有同样的麻烦：每个成员都是一个会话，
    可能在任何地方运行。这两件事都要靠总线。先在 Redis 上跑两个真实的副本，再换成内存总线跑一遍，看看光共用数据库还缺什么。
bench:
  result: |-
    # the same in every replica
    build(work, storage=$storage, message_bus=$message_bus)

    # the TODO
    shared_storage = storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work}/app.db")
    bus = $bus
  blocks:
    memory:
      code: InMemoryMessageBus()
      about:
        en: A bus for one process. Another replica says `idle` in mid-turn, streams nothing, and cannot interrupt.
        zh: 只管一个进程的总线。对话进行中，另一个副本会说 `idle`，推不出事件，也中断不了。
    postgres:
      code: AsyncSQLAlchemyStorage(POSTGRES_URL)
      about:
        en: Storage that every replica shares. It holds what has happened, and not what is happening.
        zh: 所有副本共用的存储。它记的是已经发生的事，不是正在发生的事。
    redis:
      code: RedisMessageBus(host="redis")
      about:
        en: A bus that every replica shares, for locks, events, inboxes and interrupts.
        zh: 所有副本共用的总线，承载锁、事件、收件箱和中断。
    own:
      code: AsyncSQLAlchemyStorage(OWN_SQLITE_FILE)
      about:
        en: Storage of one replica's own. The others answer 404 for its sessions.
        zh: 某个副本独享的存储，其他副本查它的会话只会得到 404。
    given:
      code: 'message_bus or InMemoryMessageBus()'
      about:
        en: "Inside the assembly, this takes the bus that is given, and needs no server without one."
        zh: "写在装配函数里：传入了总线就用它，没传入也不需要服务器。"
  slots:
    storage:
      takes: [postgres]
      empty:
        en: Replicas must agree on which sessions exist.
        zh: 有哪些会话，各副本必须看法一致。
    message_bus:
      takes: [redis]
      empty:
        en: Replicas must agree on which sessions are running.
        zh: 哪些会话正在运行，各副本必须看法一致。
    bus:
      takes: [given]
      empty:
        en: "The assembly has to use whichever bus its caller chose."
        zh: "调用方选了哪条总线，装配函数就得用哪条。"
reasons:
  - en: "**Running is a lock on the bus.** It expires, which a flag in the database would not do after a crash."
    zh: "**所谓运行中，就是总线上的一把锁**：锁会过期，数据库里的标志位在崩溃后却不会自己复位。"
  - en: "**An interrupt is broadcast.** No replica needs to know which one has the turn."
    zh: "**中断是广播出去的**：副本不需要知道这一轮跑在谁那里。"
  - en: "**Teammates write to inboxes.** The leader does not wait for a worker. It goes idle, and a report wakes it."
    zh: "**队友之间靠收件箱联络**：队长不必等成员，它先回到空闲，有汇报时再被唤醒。"
apis:
  TeamCreate, AgentCreate, TeamSay:
    en: Built-in tools that form a team, add a worker and send a message.
    zh: 内置工具，分别用来建队、添加成员和发送消息。
  GET /sessions/:
    en: Lists an agent's sessions, each with its team's members and their session ids.
    zh: 列出智能体的会话，并附带团队成员及其会话 id。
  AGENARC_REDIS_URL:
    en: A server on which the lab may use a key prefix of its own. Without it, the lab starts a throwaway one.
    zh: 指定一台服务器，实验只在自己的键前缀下读写。不设置则临时启动一台，用完即删。
pitfalls:
  - en: The 409 of lab C3 holds within one process only. A second message to the other replica answers 200 and queues.
    zh: 实验 C3 里的 409 只在单个进程内成立。第二条消息发到另一个副本会得到 200，然后排队。
  - en: After SIGKILL the Redis lock stays for up to 600 seconds, and the session says `running` for as long.
    zh: 进程被 SIGKILL 后，Redis 里的锁最长还会留 600 秒，这期间会话一直显示 `running`。
  - en: AgentScope's channel names are fixed, and Redis channels ignore the database number. Two deployments on one server hear each other, so the lab adds a prefix.
    zh: AgentScope 的频道名是固定的，而 Redis 频道不区分数据库编号。同一台服务器上的两套部署会互相串线，所以实验加了前缀。
  - en: An idle leader does not mean that the team has finished.
    zh: 队长空闲并不代表团队已经干完了。
question:
  en: Two replicas share PostgreSQL and each has a bus in memory. Why might that pass a quick test?
  zh: 两个副本共用 PostgreSQL，却各用各的内存总线。为什么这样也可能通过一次草草的测试？
answer:
  en: Whatever has finished is in storage, so both replicas show it. They disagree only while a turn is running, and even then every request succeeds.
  zh: 已经结束的事都在存储里，两个副本都看得到。它们只在对话进行中才有分歧，而且即便那时，每个请求也都返回成功。
