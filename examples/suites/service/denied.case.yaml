version: 1
title: A denied refund has no effect
target: {service: "shop:build"}
agent: {system_prompt: You work in a tea shop.}
tape:
  turns:
    - call: [{name: refund, args: {order: 7}}]
    - say: I have left the order as it was.
steps:
  - chat: Refund order 7
    expect: {tools: [{name: refund, args: {order: 7}}]}
  - confirm: false
    expect: {reply: {contains: left the order}}
expect:
  finish: completed
  sent: {system: {contains: tea shop}}
  tools: {never: [refund]}
  files: {"{{work}}/refunds.log": {equals: null}}
