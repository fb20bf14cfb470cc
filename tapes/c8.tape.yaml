# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns: # what the lab's stand-in provider says while it is being recorded
  - {when: {user: left to do}, call: [{name: TaskList}]}
  - {when: {tool_result: ""}, say: ["Nothing is left. ", "The depot ", "can close."]}
