# A crash just after the charge makes it happen twice. With "idempotent": false on that node, the
# engine stops and asks instead.
version: 1
target: {flow: checkout.agrc}
env: {CHARGES: "{{work}}/charges.log"}
steps:
  - chat: order 7
    expect: {reply: Charged order 7, path: [start, charge, notify]}
