version: 1
title: A customer's note is theirs alone
target: {flow: ../../support_bot.agrc}
tape:
  turns:
    - {when: {user: Remember}, call: [{name: save_note, args: {note: Drinks only green tea}}]}
    - {when: {tool_result: green tea}, say: I have noted that.}
    - {when: {user: know about me}, call: [{name: read_note}]}
    - {when: {tool_result: no note}, say: Nothing yet.}
    - {when: {user: What do I drink}, call: [{name: read_note}]}
    - {when: {tool_result: green tea}, say: Only green tea.}
steps:
  - event: {user_id: ann, message: Remember that I drink only green tea.}
    expect:
      reply: I have noted that.
      tools: [save_note]
      memory: {equals: {tools/note: Drinks only green tea}}
  - event: {user_id: bob, message: What do you know about me?}
    expect:
      reply: Nothing yet.
      tools: [{name: read_note, result: There is no note.}]
      sent: {"messages[*].text": {not: {contains: green tea}}}
  - restart: true
  - event: {user_id: ann, message: What do I drink?}
    expect:
      reply: Only green tea.
      tools: [{name: read_note, result: Drinks only green tea}]
