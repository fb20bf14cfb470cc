# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  - when: {user: Hello}
    say: ["Hello! ", "The service ", "is up."]
