# If the mail service fails, the refund is made again.
version: 1
target: {python: "cashier:Cashier", method: reply}
tape:
  turns:
    - call: [{name: refund, args: {order: 7}}, {name: notify, args: {order: 7}}]
    - {tool: notify, args: {order: 7}, returns: Sent.}
    - say: Order 7 is refunded.
steps:
  - chat: Refund order 7, and mail me.
    expect:
      reply: {contains: Order 7 is refunded}
      tools: [{name: refund, args: {order: 7}}, {name: notify, args: {order: 7}}]
      files: {refunds.log: "7\n"}
      sent: {"length(messages[?role=='tool'])": 2}
