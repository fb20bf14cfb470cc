# A crash after the refund makes it happen again, as the app starts.
version: 1
target: {asgi: "counter:app", chat: /chat}
tape:
  turns:
    - call: [{name: refund, args: {order: 7}}]
    - say: Order 7 is refunded.
steps:
  - chat: Refund order 7.
    expect:
      reply: {contains: Order 7 is refunded}
      tools: [{name: refund, args: {order: 7}}]
      files: {refunds.log: "7\n"}
