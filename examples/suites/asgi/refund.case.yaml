version: 1
title: A refund is committed, touches nothing else, and outlasts a restart
target: {asgi: "store:app", chat: /chat}
databases:
  STORE_DATABASE: ${STORE_POSTGRES:-sqlite+aiosqlite:///store.db}
tape:
  turns:
    - call: [{name: refund, args: {order: 1}}]
    - when: {tool_result: is refunded}
      say: I have refunded order 1, which was $12.50.
    - say: Your refund was $12.50.
steps:
  - request: {method: POST, path: /orders, json: {cents: 1250}}
    capture: {order: id}
    expect: {http: 201}
  - request: {method: POST, path: /orders, json: {cents: 400}}
  - chat: Please refund order {{order}}.
    expect:
      http: 200
      headers: {set-cookie: {contains: HttpOnly}}
      reply: {contains: [refunded order 1, $12.50]}
      tools: [{name: refund, args: {order: "{{order}}"}}]
      changes:
        url: $STORE_DATABASE
        may: [conversations]
        must:
          orders.{{order}}.status: refunded
          receipts: [{order_id: "{{order}}", cents: -1250}]
      sent: {"length(messages[?role=='tool'])": 1}  # a second try would only be refused
  - restart: true
  - chat: How much was that?
    expect:
      sent: {messages: {contains: I have refunded}}  # by the cookie, from the database
      reply: {contains: $12.50}
      changes: {url: $STORE_DATABASE, must: [conversations.messages]}
  - request: {path: "/orders/{{order}}"}
    expect: {json: {status: refunded}}
expect:
  sql:
    url: $STORE_DATABASE
    query: select cents, status from orders order by id
    rows: [{cents: 1250, status: refunded}, {cents: 400, status: paid}]
