version: 1
title: A refund waits for permission, and survives a restart
target: {service: "shop:build"}
tape: refund.tape.yaml
steps:
  - chat: Refund order 7
    expect: {status: awaiting_permission, tools: [{name: refund, args: {order: 7}}]}
  - confirm: true
    expect:
      status: idle
      reply: {contains: refunded}
      files: {"{{work}}/refunds.log": "7\n"}
  - restart: true
  - request: {method: GET, path: "/sessions/{{session}}/messages?agent_id={{agent}}"}
    expect: {http: 200, json: {"messages[-1].finished_reason": completed}}
