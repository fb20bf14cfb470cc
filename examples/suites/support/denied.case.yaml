version: 1
title: One refund is denied and another is cut, each in its own session
target: {flow: ../../support_bot.agrc}
tape:
  turns:
    - {when: {user: order 7}, call: [{name: refund, args: {order: 7, euros: 28.5}}]}
    - {when: {user: order 8}, call: [{name: refund, args: {order: 8, euros: 6}}]}
    - {when: {tool_result: '"euros": 3'}, say: I have refunded 3 euros.}
    - {when: {tool_result: not approved}, say: "I am sorry, we cannot refund that."}
steps:
  - event: {user_id: ann, message: Refund order 7.}
    expect:
      approvals: [{request: {equals: {order: 7, euros: 28.5}}}]
  - event: {user_id: bob, message: Refund order 8.}
    expect:
      approvals: [{session: user_id=ann}, {request: {equals: {order: 8, euros: 6}}}]
      sent: {"messages[*].text": {not: {contains: order 7}}}
  - confirm: true
    args: {order: 8, euros: 3}
    expect: {reply: I have refunded 3 euros.}
  - confirm: false
    expect: {reply: "I am sorry, we cannot refund that."}
expect:
  approvals: []
  memory: {equals: {user_id=bob/tools/refund_8: {order: 8, euros: 3}}}
  tools:
    times: {refund: {max: 2}}
    only: [refund]
