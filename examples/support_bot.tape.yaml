version: 1
note: Scripted. As the user ann, say "Order 7 arrived damp. Please refund it."
turns:
  - when: {user: Order 7}
    call: [{name: get_order, args: {order: 7}}]
  - when: {tool_result: sencha}
    call: [{name: refund, args: {order: 7, euros: 28.5}}]
  - when: {tool_result: '"refunded": {"order": 7, "euros": 28.5}'}
    say: I have refunded 28.50 euros for order 7.
