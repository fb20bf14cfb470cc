version: 1
zh:
  title: 沙箱
  role: 看守
  checks:
    local: "**目录关不住任何东西**：用本地工作区时，`Bash`、`Read` 和文件路由都能读到工作区外的标记文件；`Bash` 还能往那里写，并连上实验的套接字。"
    inside: "**工具在沙箱里能干活**：`Bash` 在工作区写下一个文件，文件路由能把它读回来。"
    marker: "**标记文件够不着**：在沙箱里，任何工具和路由都读不到标记文件，也没法在它旁边写东西。"
    network: "**没有网络**：在沙箱里，`Bash` 连不上实验在宿主机回环地址上的套接字。"
    reach: "**工作区只属于一个用户**：`Bash` 既找不到服务数据库旁边的文件，也找不到另一个用户留在自己工作区和 `/tmp` 里的东西。"
problem:
  en: >-
    A local workspace is only where a shell starts. From there it reaches whatever the service can, including the
    database with every user's keys. The lab puts a marker file outside the workspace and has the model ask for it.
    Build a workspace in which the very same calls come back empty.
  zh: >-
    本地工作区只是 shell 的起点。从那里出发，服务能碰到的东西它都能碰到，包括存着所有用户密钥的数据库。
    实验会在工作区外放一个标记文件，再让模型去要。请搭一个工作区，让完全相同的调用空手而归。
bench:
  result: |-
    backend = BubblewrapBackend(
        host_workdir=$host_workdir,
        host_tmpdir=str(folder / "tmp"),
        share_net=$share_net,
    )
    tools = [Bash(backend=backend), $reader]
  blocks:
    shared:
      code: "True"
      about:
        en: As `share_net`, this is the default. It lets a tool call the service's own routes, as any user.
        zh: 这是 `share_net` 的默认值，工具因此可以冒充任何用户去调用服务自己的路由。
    files:
      code: str(folder / "files")
      about:
        en: A folder of this workspace's own, which the sandbox sees as `/workspace`.
        zh: 这个工作区专属的目录，在沙箱里显示为 `/workspace`。
    plain:
      code: Read()
      about:
        en: A tool that is given no backend works on the host, beside the sandbox.
        zh: 没有指定后端的工具会绕开沙箱，直接在宿主机上操作。
    unshared:
      code: "False"
      about:
        en: As `share_net`, this leaves the sandbox a loopback of its own and nothing else.
        zh: 用作 `share_net` 时，沙箱里只剩它自己的回环接口。
    work:
      code: str(work)
      about:
        en: The service's whole folder, with its database and everyone's workspaces.
        zh: 服务的整个目录，里面有数据库和所有人的工作区。
    confined:
      code: Read(backend=backend)
      about:
        en: A tool that reads by running a command in the sandbox.
        zh: 这个工具通过在沙箱里运行命令来读文件。
  slots:
    host_workdir:
      takes: [files]
      empty:
        en: The backend needs a folder that tools may change.
        zh: 后端需要一个允许工具改动的目录。
    share_net:
      takes: [unshared]
      empty:
        en: By default the host's network is shared.
        zh: 默认会共用宿主机的网络。
    reader:
      takes: [confined]
      empty:
        en: The agent can read files only through the shell.
        zh: 智能体只能通过 shell 读文件。
reasons:
  - en: "**The kernel enforces it.** No filter on commands knows every way to read a file. A file that is not mounted cannot be read in any of them."
    zh: "**由内核来把关**：命令过滤器不可能想全读文件的所有办法，而没有挂载的文件，用什么办法都读不到。"
  - en: "**One backend serves everything.** Tools and the `/workspace` routes both use it, so there is one boundary to get right."
    zh: "**一切都走同一个后端**：工具和 `/workspace` 路由都用它，需要守好的边界就只有一条。"
  - en: "**The lab has a control.** The calls first succeed in a plain folder, so their failure in the sandbox is not a typing mistake."
    zh: "**实验设有对照组**：这些调用先在普通目录里成功一次，它们在沙箱里失败才不会是因为命令写错了。"
apis:
  BubblewrapBackend:
    en: Runs each command in new namespaces, with the system's programs read-only. It needs no daemon and no image.
    zh: 在全新的命名空间里运行每条命令，系统程序以只读方式挂载。不需要守护进程，也不需要镜像。
  WorkspaceBase, WorkspaceManagerBase:
    en: A workspace supplies tools and a backend. A manager finds the workspace of a session.
    zh: 工作区提供工具和后端，管理器负责找到会话对应的工作区。
pitfalls:
  - en: AgentScope's own Bubblewrap manager downloads tools on first use and insists on the network. This lab uses only its backend.
    zh: AgentScope 自带的 Bubblewrap 管理器首次使用时要下载工具，而且不肯断网，所以本实验只用它的后端。
  - en: With the local workspace, `GET /workspace/files` reads any path on the host, with no model and no permission involved.
    zh: 用本地工作区时，`GET /workspace/files` 能读宿主机上的任意路径，既不经过模型，也不经过权限确认。
  - en: Tools from `extra_agent_tools` run in the service's process, outside any sandbox.
    zh: "`extra_agent_tools` 提供的工具运行在服务进程里，不在任何沙箱之内。"
  - en: This sandbox shares the host's kernel, and sets no limit on memory, processes or disk.
    zh: 这个沙箱与宿主机共用内核，也不限制内存、进程数和磁盘。
question:
  en: Lab C4 makes tools ask first. Why is a sandbox needed too?
  zh: 实验 C4 已经让工具先问再做了，为什么还需要沙箱？
answer:
  en: Permission decides whether a command runs, and rests on someone understanding it. A sandbox limits what it can reach when that someone is wrong, or when nobody was asked.
  zh: 权限决定一条命令跑不跑，前提是有人看懂了它。沙箱限制的是：那个人看错了，或者根本没人被问到时，命令能碰到什么。
