version: 1
zh:
  title: 综合实战
  role: 发布工程师
  checks:
    record: "**录制，但不留密钥**：提供方收到两次带密钥的调用。磁带里有这两次调用，却没有密钥。"
    rules: "**规则送达模型**：录下的每个请求里，`RULES` 的每一条都跟在智能体自己的提示词之后。"
    replay: "**回放，不要提供方**：提供方停掉之后，另一个目录里的新服务发出同样的请求，存下同样的回复。"
    drift: "**提示词一改就被发现**：智能体提示词改动一个词，回复不变，但账本里记下漂移，并列出改动前后的词。"
    sweep: "**没有故障能弄坏它**：录下的磁带变成一个用例，`run --sweep` 在每次调用处注入每种故障。429、500 和超时都能恢复，没有一格是损坏的。"
    audit: "**用例能发现更差的模型**：`run --audit` 用七个更差的模型运行 `reminder.case.yaml`，每一个都被某条预期抓住。只是在用例里放行的不算。"
problem:
  en: >-
    So far someone wrote the model's lines. For your own agent, you record them once from a real provider and replay
    them on every commit. That works only if the service sends the same request each time. Take one turn through the
    whole cycle: record, replay, catch a change, and break every call on purpose. Then test the test: strengthen a
    weak case until no worse model passes it.
  zh: >-
    到目前为止，模型的台词都是事先写好的。换成你自己的智能体，做法是向真实的提供方录一次，以后每次提交都回放。
    前提是服务每次发出的请求都一样。请带着一轮对话走完全程：录制、回放、发现改动，再故意弄坏每一次调用。
    最后检验测试本身：把一个薄弱的用例加强到任何更差的模型都无法通过。
bench:
  result: |-
    agenarc $once          # once, with a key
    agenarc $every_commit  # in CI, with none
    agenarc $reworded      # after a harmless change of prompt

    # in reminder.case.yaml
    $said
    $done

    # the TODO
    return "\n".join([current_prompt, *$rules])
  blocks:
    accept:
      code: tape accept depot.tape.yaml
      about:
        en: Takes the new requests and keeps the old replies. A person should read the diff first.
        zh: 接受新的请求，保留旧的回复。应当先有人看过差异再做。
    sweep:
      code: lab run suite --sweep
      about:
        en: Replays a tape that exists, and then again under each fault. It calls no provider, and changes no tape.
        zh: 回放已有的磁带，再在每种故障下各回放一遍。它不调用提供方，也不改动磁带。
    record:
      code: lab record suite --provider NAME
      about:
        en: Calls the provider and writes the tape. It needs a key, and gets different words each time.
        zh: 调用提供方并写出磁带。它需要密钥，而且每次得到的措辞都不同。
    sorted:
      code: 'sorted(RULES)'
      about:
        en: "The rules for the prompt, in the same order in every process."
        zh: "放进提示词的规则，在每个进程里顺序都一样。"
    unsorted:
      code: 'RULES'
      about:
        en: "A set has another order in each interpreter, so the prompt would drift."
        zh: "集合在每个解释器里的顺序都不同，提示词会因此漂移。"
    reply:
      code: 'reply: {contains: parcel 41}'
      about:
        en: Catches a model that says something else. One that only claims to have made the task still passes.
        zh: 能抓住说错话的模型。只是嘴上说建了任务的模型仍然能通过。
    named:
      code: 'tools: [TaskCreate]'
      about:
        en: Catches a call that is left out or made twice. A task about the wrong parcel still passes.
        zh: 能抓住漏掉或重复的调用。任务写错了包裹，仍然能通过。
    called:
      code: 'tools: [{name: TaskCreate, args: {subject: {contains: "41"}, description: {contains: lid}}}]'
      about:
        en: Exactly one call, with what matters of each argument. Other wordings still pass.
        zh: 恰好调用一次，并检查每个参数里要紧的部分。换一种措辞仍然能通过。
  slots:
    once:
      takes: [record]
      empty:
        en: There is nothing to replay.
        zh: 没有可以回放的东西。
    every_commit:
      takes: [sweep]
      empty:
        en: A change of prompt reaches users unseen.
        zh: 提示词的改动没人察觉就上线了。
      wrong:
        accept:
          en: Accepting every drift automatically leaves a test that cannot fail.
          zh: 自动接受所有漂移，得到的是一个永远不会失败的测试。
    reworded:
      takes: [accept, record]
      empty:
        en: The run stays red, and shows the diff.
        zh: 测试会一直是红的，并显示差异。
    said:
      takes: [reply]
      empty:
        en: The mutant `wrong-reply` survives.
        zh: 变异体 `wrong-reply` 会存活。
    done:
      takes: [called]
      empty:
        en: The mutant `all-talk` survives, and no task is ever made.
        zh: 变异体 `all-talk` 会存活，任务根本没有建。
    rules:
      takes: [sorted]
      empty:
        en: "The model never hears of the rules."
        zh: "模型根本不知道有这些规则。"
reasons:
  - en: "**A drift plays on, and then fails.** Later checks still run, and the report shows the changed words."
    zh: "**漂移先继续播放，最后才判失败**：后面的检查照常进行，报告里会列出改动的词。"
  - en: "**What is new on each run is bound, not erased.** Session ids, the work folder and the present time may differ. Everything else must be equal."
    zh: "**每次都会变的值是绑定，而不是抹掉**：会话 id、工作目录和当前时间可以不同，其余的必须完全一致。"
  - en: "**Failing cleanly is allowed.** A sweep objects only to a hang, lost messages, a repeated effect or a false success."
    zh: "**允许干净地失败**：故障扫描只追究卡死、丢消息、副作用重复和假成功。"
  - en: "**A green case may check nothing.** An audit runs your real service under worse models, called mutants. One that no expectation catches is a survivor."
    zh: "**绿色的用例可能什么也没检查**：审计用更差的模型（称为变异体）运行你真实的服务。没有被任何预期抓住的，就是存活者。"
apis:
  MiddlewareBase.on_system_prompt:
    en: Changes the system prompt before each model call.
    zh: 在每次调用模型之前修改系统提示词。
  Recorder, Player, player.ledger:
    en: Write a tape, play it, and list each miss, drift and unused turn.
    zh: 分别用来写磁带、放磁带，以及列出每次未命中、漂移和没用到的回合。
  NAME.case.yaml:
    en: A target, a tape, and steps with what to expect of them.
    zh: 一个用例：目标、磁带，以及各个步骤和对它们的预期。
pitfalls:
  - en: A set's order changes with Python's hash seed, so such a prompt can replay within one run and drift in the next. `--repeat` looks for that.
    zh: 集合的顺序随 Python 的哈希种子而变，这样拼出的提示词可能这一次能回放，下一次就漂移。`--repeat` 专门用来找这类问题。
  - en: A session that is created without a name makes one more model call, for its title.
    zh: 创建会话时不给名字，服务会多调用一次模型来起标题。
  - en: Tools really run on replay. Only the model is on the tape.
    zh: 回放时工具是真的在执行，磁带上只有模型。
question:
  en: After the prompt changed, the reply was the same. Why must the run fail?
  zh: 提示词改了之后，回复一模一样。为什么这次运行必须判为失败？
answer:
  en: The reply was the same only because it came from the tape. No model has seen the new prompt, so a pass would vouch for something that was never tried.
  zh: 回复一样，只是因为它来自磁带。没有哪个模型见过新的提示词，判它通过就等于为从未试过的东西作保。
