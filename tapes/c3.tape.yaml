# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  - {when: {user: Count}, say: ["One, ", "two, ", three.]}
  - {when: {user: Say hello}, say: Hello.}
  - {when: {user: seasons}, say: ["Spring, ", "summer, ", "autumn, ", winter.]}
  - {when: {user: planets}, say: ["Mercury, ", "Venus, ", and so on.]}
  - {when: {user: long story}, say: ["Once upon a time", " there was", " a long story."]}
  - {when: {user: Never mind}, say: As you wish.}
