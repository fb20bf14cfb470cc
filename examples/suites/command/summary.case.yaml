version: 1
title: A Node program saves its summary
target: {command: [node, summarise.mjs]}
tape:
  turns:
    - {when: {system: one sentence}, say: The shop closes early on Friday.}
steps:
  - chat: Please note that on Friday we close at noon, for stocktaking.
    expect:
      reply: {contains: Friday}
      files: {summary.txt: {contains: closes early}}
