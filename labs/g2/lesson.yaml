version: 1
zh:
  title: 分支与循环
  role: 架构师
  checks:
    route: "**路由器选中一条分支**：关于退款的问题交给账务台，别的服务台不会被问到。"
    default: "**其余的走默认分支**：不满足任何条件的问题交给前台。"
    join: "**汇合节点收齐各分支**：同时涉及退款和包裹的问题交给两个服务台，答案里先是账务台的回复，再是物流台的。"
    subgraph: "**服务台是子图**：服务台的模型调用发生在子流程里，它只知道自己的 `desk`，看不到父流程上下文的其他内容。"
    loop: "**循环直到完成**：超过 60 个字符的答案会被一再缩短，每次都从最新的文字开始。"
    limit: "**循环有上限**：文字始终不变短时，运行在 `max_iterations` 规定的 3 圈后失败，而不是 100 圈。"
problem:
  en: >-
    One prompt for every question grows long and vague. Send each question to the desks that it concerns, gather
    their replies, and shorten the result until it fits a text message. Each branch and each lap is a paid call, so
    the lab counts them.
  zh: >-
    用一份提示词应付所有问题，它只会越写越长、越写越含糊。把每个问题交给相关的服务台，收齐它们的回复，再把结果缩短到一条短信装得下。
    每条分支、每一圈都是一次付费调用，所以实验会数清次数。
bench:
  result: |-
    start -> $choose -> $each_desk -> $gather
          -> fits -> shorten -> $back

    {"id": "gather", "config": {"strategy": $strategy}}
  blocks:
    join:
      code: Join
      about:
        en: Waits for its branches, and runs if any of them did.
        zh: 等待各条分支，只要其中有一条运行过，它就运行。
    edge:
      code: fits
      about:
        en: An edge back to this earlier Router is all that a loop is.
        zh: 连回前面这个路由器的一条边，就构成了循环。
    script:
      code: Script_Node
      about:
        en: Computes a value. It runs only if every one of its wired ports is live, so one branch that was not taken stops it.
        zh: 用来计算数值。它要求每个接了线的端口都有值，所以只要有一条分支没走，它就不会运行。
    router:
      code: Router
      about:
        en: Sends its input to the port of every condition that holds.
        zh: 把输入送到每个成立的条件所对应的端口。
    subgraph:
      code: SubGraph
      about:
        en: Runs another bundle on a context of its own, so one desk can be used three times.
        zh: 在独立的上下文里运行另一个流程包，同一个服务台因此可以用三次。
    concat:
      code: '"concat"'
      about:
        en: "A Join's strategy, which makes a list of every branch's value."
        zh: "Join 的一种策略：把每个分支的值合成一个列表。"
    first:
      code: '"first"'
      about:
        en: "A Join's strategy, which keeps one branch's value and drops the rest."
        zh: "Join 的一种策略：只留一个分支的值，其余丢弃。"
  slots:
    choose:
      takes: [router]
      empty:
        en: Every desk is asked every question.
        zh: 每个问题都会问遍所有服务台。
    each_desk:
      takes: [subgraph]
      empty:
        en: The desk's nodes have to be drawn three times.
        zh: 服务台的节点得重复画三遍。
    gather:
      takes: [join]
      empty:
        en: With two replies on one port, the later one wins.
        zh: 两条回复落在同一个端口上时，只留下后到的那条。
    back:
      takes: [edge]
      empty:
        en: The text is shortened once, and never measured again.
        zh: 文字只缩短一次，之后再也不量长度。
    strategy:
      takes: [concat]
      empty:
        en: "The default, `merge`, makes a mapping and not a list."
        zh: "默认的 `merge` 得到的是映射，不是列表。"
reasons:
  - en: "**A branch that is not taken is dead.** Its nodes do not run, and a Join does not wait for them."
    zh: "**没被选中的分支是死的**：上面的节点不运行，Join 也不会等它们。"
  - en: "**Results apply in file order.** Desks may be asked at once, and the answer does not depend on which was quicker."
    zh: "**结果按文件中的顺序生效**：各服务台可以同时询问，答案却不取决于谁更快。"
  - en: "**A loop at its limit fails.** Passing the last attempt on would hide that the condition never held."
    zh: "**循环到了上限就失败**：要是把最后一次的结果照样传下去，就掩盖了条件从未满足的事实。"
apis:
  Router:
    en: "`conditions`, each with an `operator`, a `value` and an `output`; `default`; and for a loop, `max_iterations`."
    zh: "`conditions` 的每一项有 `operator`、`value` 和 `output`；另有 `default`，用于循环时还有 `max_iterations`。"
  Join:
    en: "`strategy` is `merge`, `concat`, `first` or `last`."
    zh: "`strategy` 可以是 `merge`、`concat`、`first` 或 `last`。"
  SubGraph:
    en: "`bundle` names the child, and `inputs` gives it constants."
    zh: "`bundle` 指定子流程，`inputs` 给它传常量。"
pitfalls:
  - en: A Router takes every condition that holds, and not just the first.
    zh: Router 会走所有成立的条件，而不只是第一个。
  - en: "`gt` compares values and not lengths. To test a length, use `matchRegex`, as with `(?s).{61}`."
    zh: "`gt` 比较的是值而不是长度。要判断长度可以用 `matchRegex`，例如 `(?s).{61}`。"
  - en: A Join's default strategy gives an object. Joining that as text gives its keys.
    zh: Join 的默认策略输出的是对象，把它当文字拼接，得到的是键名。
question:
  en: Two desks are asked at the same time. Why does the Join not list whichever answers first?
  zh: 两个服务台是同时询问的，为什么 Join 不按谁先答完来排序？
answer:
  en: The next prompt is made from that list. If its order depended on the network, the same input would give different requests, and no recording would replay.
  zh: 下一条提示词是用这个列表拼出来的。顺序若取决于网络，同样的输入就会产生不同的请求，录下的磁带也就没法回放了。
