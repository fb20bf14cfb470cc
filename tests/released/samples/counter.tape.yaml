version: 1
turns:
  - say: first reply
  - {when: {user: "('first reply',), variables restored: True"}, say: second reply}
