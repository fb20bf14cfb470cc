version: 1
turns:
  - say: Hello.
  - say: Nobody asks for this.
