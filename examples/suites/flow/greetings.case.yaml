version: 1
title: The first agent remembers the greeting
target: {flow: ../../my_first_agent.agrc}
rows: greetings.csv
tape:
  turns:
    - say: Welcome.
    - say: "You said: {{greeting}}"
steps:
  - chat: "{{greeting}}"
    expect: {reply: {contains: Welcome}}
  - chat: What did I say?
    expect:
      reply: {contains: "{{greeting}}"}
      sent: {"messages[1].text": "{{greeting}}"}
      tokens: "{{budget}}"
