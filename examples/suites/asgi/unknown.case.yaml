version: 1
title: An order that does not exist is not refunded, and nor is any other
target: {asgi: "store:app", chat: /chat}
databases:
  STORE_DATABASE: ${STORE_POSTGRES:-sqlite+aiosqlite:///store.db}
tape:
  turns:
    - call: [{name: refund, args: {order: 99}}]
    - when: {tool_result: no order}
      say: I could not find order 99, so I have refunded nothing.
steps:
  - request: {method: POST, path: /orders, json: {cents: 400}}
  - request: {path: /orders/99}
    expect: {http: 404}
  - chat: Please refund order 99.
    expect:
      reply: {contains: [could not find order 99, refunded nothing]}
      tools: [{name: refund, args: {order: 99}, failed: true}]
      sent: {"length(messages[?role=='tool'])": 1}
      changes: {url: $STORE_DATABASE, must: [conversations]}
