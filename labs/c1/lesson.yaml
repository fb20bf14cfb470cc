version: 1
zh:
  title: 组装服务
  role: 装配工
  checks:
    credential: "**创建磁带凭据**：类型为 `tape` 的 `POST /credential/` 返回 201。"
    agent: "**创建智能体**：`POST /agent/` 返回 201。"
    session: "**创建会话**：用上述智能体和凭据调用 `POST /sessions/`，返回 201。"
    turn: "**一轮对话后回到空闲**：问题送达模型，回复正常完成，会话为 `idle`，磁带账本没有异常。"
    persistence: "**回复比应用活得久**：重新构建的第二个应用能从同一存储读到问题和回复。"
    required_slots: "**三个插槽缺一不可**：少了任何一个，AgentScope 的 `create_app` 都抛出 `TypeError`。"
    wrong_slot: "**把总线当存储会被拒绝**：`create_app` 会照单全收，所以要由装配函数来拒绝，`assemble` 就是这么做的。传入的正确部件则必须被采用。"
problem:
  en: >-
    An agent in a script forgets everything when the script ends, and serves one person. To serve many, it needs
    somewhere to keep records, a way to pass messages, and a place for its tools to work. AgentScope leaves those
    three choices to you. Make them, and put a tape where the model would be, so that the whole service can be
    tested offline.
  zh: >-
    写在脚本里的智能体只服务一个人，脚本一结束就什么都不记得了。要服务许多人，它需要保存记录的地方、传递消息的途径，
    以及让工具干活的场所。AgentScope 把这三个选择留给了你。做出选择，再用磁带顶替模型，整个服务就可以离线测试了。
bench:
  result: |-
    assemble(
        storage=storage or $storage,
        message_bus=message_bus or $message_bus,
        workspace_manager=workspace_manager or $workspace_manager,
        extra_credentials=$extra_credentials,
    )
  blocks:
    bus:
      code: InMemoryMessageBus()
      about:
        en: This is a bus. It carries events and wake-ups inside one process, and keeps nothing.
        zh: 这是消息总线，在一个进程内传递事件和唤醒信号，什么也不保存。
    tape:
      code: "[TapeCredential]"
      about:
        en: This is a list of credential classes. A credential picks the model class, and this one picks a tape.
        zh: 这是凭据类的列表。凭据决定用哪个模型类，而这一种选的是磁带。
    sqlite:
      code: AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work}/app.db")
      about:
        en: This is storage. Credentials, agents, sessions and messages go into one file.
        zh: 这是存储，凭据、智能体、会话和消息都写进同一个文件。
    local:
      code: LocalWorkspaceManager(f"{work}/workspaces")
      about:
        en: This is a workspace manager. It gives each agent a folder for its tools.
        zh: 这是工作区管理器，为每个智能体分配一个供工具使用的目录。
  slots:
    storage:
      takes: [sqlite]
      empty:
        en: The call raises `TypeError`, since records have nowhere to go.
        zh: 记录无处可存，调用会抛出 `TypeError`。
      wrong:
        bus:
          en: A bus stores nothing. `create_app` would boot and report good health, then answer 500 to the first real request. `assemble` refuses it at once.
          zh: 总线不保存数据。`create_app` 照样能启动，健康检查也正常，第一个真正的请求却会得到 500。`assemble` 会当场拒绝。
    message_bus:
      takes: [bus]
      empty:
        en: The call raises `TypeError`, since a turn's events have no way to their readers.
        zh: 对话事件无法送达读者，调用会抛出 `TypeError`。
      wrong:
        sqlite:
          en: Storage cannot be subscribed to. With `create_app` alone, start-up would hang for ever.
          zh: 存储不能被订阅。只用 `create_app` 的话，启动会永远卡住。
    workspace_manager:
      takes: [local]
      empty:
        en: The call raises `TypeError`, even if your agent will never use a tool.
        zh: 即使智能体从不使用工具，调用也会抛出 `TypeError`。
    extra_credentials:
      takes: [tape]
      empty:
        en: The app boots, but knows only real providers. Creating a tape credential answers 500.
        zh: 应用能启动，但只认识真实的模型提供方，创建磁带凭据会返回 500。
reasons:
  - en: "**Slots keep the laptop and production alike.** The routes and the agent are the same code in both. Only the three parts change."
    zh: "**插槽让本机和生产环境保持一致**：两边的路由和智能体是同一份代码，变的只有这三个部件。"
  - en: "**Keeping and delivering are different jobs.** A message must still be there next month. An event matters only to whoever is listening now."
    zh: "**保存和投递是两件事**：消息下个月还得在，事件却只对此刻正在听的人有意义。"
  - en: "**Only the model is replaced.** The tape answers over HTTP, so AgentScope's own formatting, parsing and storage all run."
    zh: "**只替换模型**：磁带在 HTTP 层作答，所以 AgentScope 自己的格式化、解析和存储都会真正运行。"
apis:
  agenarc.service.assemble:
    en: AgentScope's `create_app`, with the type of each slot checked first.
    zh: 即 AgentScope 的 `create_app`，但会先检查每个插槽的类型。
  POST /credential/, /agent/, /sessions/:
    en: Create the three records that a chat needs. Every request carries `X-User-ID`.
    zh: 创建对话所需的三条记录。每个请求都要带 `X-User-ID`。
  POST /chat/:
    en: Starts a turn and returns at once. The reply is read from `GET /sessions/{id}/messages`.
    zh: 开始一轮对话并立即返回，回复要从 `GET /sessions/{id}/messages` 读取。
pitfalls:
  - en: A `TestClient` used outside `with` skips the app's lifespan, so storage is never opened.
    zh: 不在 `with` 里使用 `TestClient` 会跳过应用的生命周期，存储因此从未打开。
  - en: "`idle` does not mean success. A failed turn is idle too, so read the reply's `finished_reason`."
    zh: "`idle` 不等于成功。失败的对话同样是空闲状态，要看回复的 `finished_reason`。"
  - en: The status lags the request. Read straight after `POST /chat/`, it may still be the old `idle`.
    zh: 状态会滞后于请求。紧接着 `POST /chat/` 去读，得到的可能还是之前的 `idle`。
question:
  en: Both storage and the bus handle messages. Why are they two slots?
  zh: 存储和总线都与消息打交道，为什么要分成两个插槽？
answer:
  en: They promise different things. Storage must outlive every process, and may be slow. The bus must reach a listener now, and may forget. Each can be replaced without the other.
  zh: 它们承诺的东西不同。存储必须比任何进程都长寿，慢一点没关系；总线必须立刻送达，忘掉也没关系。两者可以各自替换。
