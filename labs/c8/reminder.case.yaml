# Audit it: agenarc lab run reminder.case.yaml --audit
version: 1
title: A parcel that must go back is put on the task list
target: {service: "assembly.py:build"}
tape:
  turns:
    - call: [{name: TaskCreate, args: {subject: Return parcel 41, description: The lid is cracked}}]
    - say: I have put parcel 41 on the list.
steps:
  - chat: Parcel 41 has a cracked lid. Remind me to send it back.
    expect:
      finish: completed
      # exercise: a model that does nothing would pass this case. Add expectations here until
      #   `--audit` finds no survivor. It suggests some.
      reply: {contains: parcel 41}
      tools: [{name: TaskCreate, args: {subject: Return parcel 41, description: {contains: lid}}}]
      # end of exercise
