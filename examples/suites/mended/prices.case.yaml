version: 1
target: {python: "cashier:Cashier", method: reply}
tape:
  turns:
    - call: [{name: price, args: {item: tea}}, {name: price, args: {item: teapot}}]
    - say: Tea is 3 euros, and a teapot 6.
steps:
  - chat: What do tea and a teapot cost?
    expect:
      reply: {contains: [Tea is 3, teapot 6]}
      tools:
        - {name: price, args: {item: tea}, result: 3 euros}
        - {name: price, args: {item: teapot}, result: 6 euros}
      sent: {"length(messages[?role=='tool'])": 2}
