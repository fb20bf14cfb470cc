# Passes, until you add --sweep.
version: 1
target: {python: "fragile_agent:answer"}
tape:
  turns:
    - say: ["Steep it for two minutes, ", "but never in boiling water."]
steps:
  - chat: How do I brew sencha?
    expect: {reply: {contains: two minutes}}
