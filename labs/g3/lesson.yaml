version: 1
zh:
  title: 记忆与恢复
  role: 保管员
  checks:
    memory: "**记忆比进程活得久**：两个进程里的两次运行，分别回答 `Ticket 1` 和 `Ticket 2`。"
    transaction: "**失败的运行什么也不留**：模型调用被拒的运行以退出码 1 结束，下一次运行得到的仍是 `Ticket 1`。"
    in_flight: "**拿不准的步骤不会重做**：在发信节点运行期间被 SIGKILL 后，运行状态为 `interrupted`。信可能已经寄出，所以 `resume` 停在该节点，不调用模型。"
    resume: "**恢复不重复劳动**：`resume --rerun-in-flight` 直接发送保存下来的草稿，不重新起草，也只用掉一个工单号。"
problem:
  en: >-
    This flow numbers a complaint, drafts an apology and has it sent. The lab kills it with SIGKILL while the letter
    is going out. Make it lose no number, pay for no draft twice, and never send a second letter unless a person says
    so.
  zh: >-
    这个流程给投诉编号、起草道歉信，再把信寄出去。实验会在寄信的当口用 SIGKILL 杀掉它。
    请让它不丢编号，不为同一份草稿付两次钱，而且除非有人发话，绝不寄出第二封信。
bench:
  result: |-
    {"id": "save", "config": {"mode": "write", $save}}
    {"id": "send", $send, "config": {"system_prompt": "Send this letter."}}
  blocks:
    checkpoint:
      code: '"checkpoint": true'
      about:
        en: Saves the run after a node. Nodes with an effect are saved anyway, and no save can say what happened during one.
        zh: 在节点之后保存运行进度。有副作用的节点本来就会保存，而节点执行期间发生了什么，任何保存都说不清。
    idempotent:
      code: '"idempotent": false'
      about:
        en: Says that a node is not safe to run twice, so that `resume` stops there and asks.
        zh: 声明这个节点不能安全地执行两次，`resume` 到这里会停下来询问。
    transactional:
      code: '"transactional": true'
      about:
        en: Holds a write to memory back until the whole run has succeeded.
        zh: 把对记忆的写入暂时扣住，等整次运行成功后才生效。
  slots:
    save:
      takes: [transactional]
      empty:
        en: The number is stored at once, so a run that fails uses it up.
        zh: 编号会立即写入，失败的运行也会白白用掉一个。
    send:
      takes: [idempotent]
      empty:
        en: A resumed run sends the letter again without asking.
        zh: 恢复后的运行会不声不响地再寄一次信。
reasons:
  - en: "**There are three lifetimes.** The context lasts for a run, a checkpoint lets that run go on, and memory lasts between runs."
    zh: "**三种寿命**：上下文只活一次运行，检查点让这次运行能接着跑，记忆则跨越多次运行。"
  - en: "**An effect is saved on both sides.** A node that began and never finished is then known, though its outcome is not."
    zh: "**副作用前后各保存一次**：这样就能知道哪个节点开了头却没做完，尽管不知道它的结果。"
  - en: "**Only you know what is safe to repeat.** A second draft costs a little money. A second letter reaches a customer."
    zh: "**什么可以重做，只有你知道**：多起草一次只是多花点钱，多寄一封信却会送到顾客手里。"
apis:
  Memory_I/O:
    en: Reads, writes or deletes a `key`, as its `mode` says.
    zh: 按 `mode` 读取、写入或删除某个 `key`。
  agenarc runs:
    en: Lists the stored runs. One that was killed is `interrupted`.
    zh: 列出保存的运行，被杀掉的显示为 `interrupted`。
  agenarc resume RUN_ID:
    en: Goes on from the last save. `--rerun-in-flight` allows the doubtful node to run again.
    zh: 从最后一次保存处继续。加上 `--rerun-in-flight` 才允许重跑那个拿不准的节点。
pitfalls:
  - en: Memory belongs to the bundle's path. A bundle that is moved or copied starts empty.
    zh: 记忆跟着流程包的路径走，移动或复制之后就是空的。
  - en: A transaction is no lock. Two runs at once can read the same count and give the same number.
    zh: 事务不是锁。两次运行同时进行时，可能读到同一个计数，发出同一个编号。
  - en: "`resume` refuses a run whose flow has changed since it began."
    zh: 运行开始之后流程若被改过，`resume` 会拒绝恢复。
question:
  en: Why can no engine promise that the letter is sent exactly once?
  zh: 为什么没有哪个引擎能保证这封信恰好只寄一次？
answer:
  en: Sending and recording that it was sent are two acts, and a process can die between them. Only the receiver can close that gap, by recognising a repeated request.
  zh: 寄信和记下“已寄出”是两个动作，进程可能恰好死在两者之间。只有接收方能识别重复的请求，才能补上这个缺口。
