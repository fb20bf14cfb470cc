version: 1
zh:
  title: 工具与权限
  role: 守门人
  checks:
    confirm: "**确认后只执行一次**：会话停在 `awaiting_permission`，此时没有任何副作用。确认之后工具执行，模型收到结果。"
    deny: "**被拒绝的调用没有副作用**：存储的结果是 `denied`，模型得知此事，没有包裹被发出。"
    edit: "**采用修改后的参数**：工具按确认时给出的参数执行，而不是模型给的。"
    modes: "**五种权限模式**：在每种模式下，工作区内的 `Write` 和自定义工具各自询问、执行或被拒绝。"
    external: "**由调用方执行工具**：外部工具让会话停在 `awaiting_external_result`，调用方提交什么，模型就收到什么。"
    mcp: "**MCP 工具先问后做**：加入工作区的 stdio 服务器提供 `mcp__scales__weigh`，确认后在该服务器的进程里执行。"
    restart: "**挂起的调用挺过进程被杀**：SIGKILL 之后新进程仍是 `awaiting_permission`，确认后工具只执行一次。"
    own_tools: "**工具是装配函数自己的**：`lab_ship` 和 `lab_ask_courier` 由它自己提供。否则，上面的检查用的是实验借给它的工具。"
problem:
  en: >-
    A tool call is only a model's suggestion, but a parcel that has shipped cannot be called back. Someone has to
    say yes first, perhaps hours later and to another process. Give the service two tools. The lab judges them by
    the file that they write, and not by what the service says happened.
  zh: >-
    工具调用只是模型的一个建议，可包裹一旦发出就追不回来了。必须先有人点头，而且可能是几小时之后、对着另一个进程点头。
    请给服务加上两个工具。实验不听服务自己怎么说，只看工具实际写下的文件。
bench:
  result: |-
    with_a_person = {"permission_mode": $attended}
    overnight = {"permission_mode": $unattended}
    read_only = {"permission_mode": $review}

    # the TODO
    courier = FunctionTool(lab_ask_courier, permission=$courier)
    courier.is_external_tool = True
    return [FunctionTool(lab_ship, permission=$ship), courier]
  blocks:
    bypass:
      code: '"bypass"'
      about:
        en: Every tool runs without asking, shipping included.
        zh: 所有工具都不问就执行，发货也一样。
    explore:
      code: '"explore"'
      about:
        en: Reading is allowed. Writes and custom tools are denied.
        zh: 只允许读取，写文件和自定义工具一律被拒绝。
    default:
      code: '"default"'
      about:
        en: Writes and custom tools wait for a person's answer, however long that takes.
        zh: 写文件和自定义工具都要等人答复，等多久都行。
    dont_ask:
      code: '"dont_ask"'
      about:
        en: Writes in the workspace run. Whatever would have asked is denied, so nothing ever waits.
        zh: 工作区内的写入直接执行；原本需要询问的一律拒绝，所以永远不会停下来等。
    accept_edits:
      code: '"accept_edits"'
      about:
        en: Writes in the workspace run, and custom tools still wait for a person.
        zh: 工作区内的写入直接执行，自定义工具仍然要等人确认。
    allow:
      code: 'ALLOW'
      about:
        en: "A tool's own permission. The tool never asks, whatever it does."
        zh: "工具自己的权限：不管做什么，它都不询问。"
    none:
      code: 'None'
      about:
        en: "A tool with no permission of its own asks before it runs."
        zh: "没有自己权限的工具，执行之前会先询问。"
  slots:
    attended:
      takes: [default, accept_edits]
      empty:
        en: A clerk is watching, and wants to approve each shipment.
        zh: 有职员在场，希望逐笔批准发货。
    unattended:
      takes: [dont_ask]
      empty:
        en: Nobody is there. The agent should write its report, and ship nothing.
        zh: 没有人在场。智能体应当写好报告，但不能发货。
    review:
      takes: [explore]
      empty:
        en: The agent may look, and must change nothing.
        zh: 智能体可以看，但什么都不能改。
    courier:
      takes: [allow]
      empty:
        en: "The caller runs this tool, so nobody need be asked."
        zh: "这个工具由调用方执行，不必询问任何人。"
    ship:
      takes: [none]
      empty:
        en: "Shipping cannot be undone, so someone has to agree first."
        zh: "发货无法撤销，必须先有人同意。"
reasons:
  - en: "**Waiting is stored, not awaited.** The run ends and the call is saved as `asking`, so waiting costs no process and survives a deployment."
    zh: "**等待是存起来的，不是挂着的**：这次运行直接结束，调用以 `asking` 状态保存，所以等待不占进程，重新部署也不受影响。"
  - en: "**A denial is a result.** Providers reject a call that has none, and the model needs to know in order to try something else."
    zh: "**拒绝也是一种结果**：没有结果的调用会被提供方拒收，模型也需要知道被拒了才能另想办法。"
  - en: "**The answer carries the call.** That lets a person correct an argument, and the model need not try again."
    zh: "**答复里带着调用本身**：这样人可以直接改正参数，不必让模型重来一遍。"
apis:
  extra_agent_tools:
    en: An async function from the user, agent and session ids to a list of tools. It is called for each run.
    zh: 一个异步函数，根据用户、智能体和会话的 id 返回工具列表，每次运行都会调用。
  USER_CONFIRM_RESULT, EXTERNAL_EXECUTION_RESULT:
    en: The two inputs of `POST /chat/` that resume a parked reply.
    zh: "`POST /chat/` 的两种输入，用来让挂起的回复继续。"
  POST /workspace/mcp:
    en: Adds an MCP server, whose tools are named `mcp__SERVER__TOOL`.
    zh: 添加 MCP 服务器，其工具名形如 `mcp__SERVER__TOOL`。
pitfalls:
  - en: AgentScope 2.0.11 accepts a confirmation with the wrong `reply_id`. Do not rely on it to catch an answer from a stale page.
    zh: AgentScope 2.0.11 会接受 `reply_id` 不对的确认。别指望它能拦住来自过期页面的答复。
  - en: An ordinary message to a parked session adds an error reply, and the session stays parked. Answer or interrupt first.
    zh: 给挂起的会话发普通消息只会多出一条错误回复，会话依旧挂起。要先答复或先中断。
  - en: Tool arguments that were cut short are repaired and then run. Validate them in the tool.
    zh: 被截断的工具参数会先被修补再执行，所以要在工具里自行校验。
  - en: Whoever can call `POST /workspace/mcp` can start a program as the service's user.
    zh: 谁能调用 `POST /workspace/mcp`，谁就能以服务的身份启动程序。
question:
  en: The stored result says `denied`. Why does the lab still open `shipped.txt`?
  zh: 存储的结果已经写着 `denied`，实验为什么还要打开 `shipped.txt`？
answer:
  en: The result is the service's own account. A service that ran the tool first and asked afterwards would store the same word. Only the effect shows the difference.
  zh: 结果只是服务的一面之词。先执行、后询问的服务也会存下同一个词，只有看副作用才分得出来。
