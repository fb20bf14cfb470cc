version: 1
turns:
  - call: [{name: refund, args: {order: 7}}]
  - when: {tool_result: is refunded}
    say: I have refunded order 7.
