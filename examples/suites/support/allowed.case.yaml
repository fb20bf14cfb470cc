version: 1
title: A refund waits for a colleague, also across a restart
target: {flow: ../../support_bot.agrc}
tape: ../../support_bot.tape.yaml
steps:
  - event: {user_id: ann, message: Order 7 arrived damp. Please refund it.}
    expect:
      status: waiting
      approvals: [{session: user_id=ann, request: {equals: {order: 7, euros: 28.5}}}]
      memory: {equals: {}}
  - restart: true
  - confirm: true
    expect:
      status: success
      reply: I have refunded 28.50 euros for order 7.
      memory: {equals: {tools/refund_7: {order: 7, euros: 28.5}}}
expect:
  approvals: []
  tools:
    - {name: get_order, args: {order: 7}, result: {contains: sencha}}
    - {name: refund, args: {order: 7, euros: 28.5}}
