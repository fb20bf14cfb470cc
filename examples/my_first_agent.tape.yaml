version: 1
note: Scripted. Say "Hello!", and in the shell go on with "What did I say?"
turns:
  - when: {user: Hello}
    say: ["Hello! ", "How can ", "I help?"]
  - when: {user: What did I say}
    say: ["You said ", "hello."]
    times: any
