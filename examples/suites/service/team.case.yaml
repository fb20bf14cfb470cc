version: 1
title: A worker makes the refund, and the leader reports it
target: {service: "shop:build"}
session: {permission_mode: bypass}
tape:
  turns:
    # The leader's first turn
    - call: [{name: TeamCreate, args: {name: desk, description: Handles refunds}}]
    - call: [{name: AgentCreate, args: {name: clerk, description: Refunds, prompt: Refund order 7}}]
    - say: The clerk is on it.
    # The worker's
    - when: {user: Refund order 7}
      call: [{name: refund, args: {order: 7}}]
    - call: [{name: TeamSay, args: {to: assistant, content: Order 7 is refunded}}]
    - say: I have reported.
    # The leader's, once the report has woken it
    - when: {user: Order 7 is refunded}
      say: The clerk has refunded your order.
steps:
  - chat: Have a colleague pay me back for my last order
    expect:
      reply: {contains: has refunded}
      tools:
        exact:
          - TeamCreate
          - {name: AgentCreate, args: {prompt: {contains: order 7}}}
          - {name: refund, args: {order: 7}}
          - {name: TeamSay, args: {content: {contains: is refunded}}}
        times: {TeamCreate: 1, AgentCreate: 1}
      files: {"{{work}}/refunds.log": "7\n"}
audit:  # what the team and its worker are called does not matter
  allow: ["alter:TeamCreate", "alter:AgentCreate.name", "alter:AgentCreate.description"]
