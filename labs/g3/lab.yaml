id: g3
title: Memory and resume
role: keeper
xp: 160
minutes: 30
app: tickets.agrc
processes: true
scripted: true
open_nodes:
  save: write the number, so that it is kept only if the whole run succeeds
  send: 'use the system_prompt "Send this letter.", and say that this node is not safe to run twice'
pass_hash: b77d3dd5c4c7f8982c196409e9abe74ed5cc781ed99e8260a43d92f3a289be07
mutants:
  - name: a number that is never written
    edits: [{file: tickets.agrc/flow.json, old: '"mode": "write"', new: '"mode": "read"'}]
    fails: [memory]
    saying: the tickets
  - name: a write that does not wait
    edits: [{file: tickets.agrc/flow.json, old: '"transactional": true', new: '"transactional": false'}]
    fails: [transaction]
    saying: the next ticket
  - name: sending counts as harmless
    edits: [{file: tickets.agrc/flow.json, old: '"idempotent": false, ', new: ""}]
    fails: [in_flight]
    saying: model calls on resuming
  - name: a journal that saves no results
    patch: mutants.py:saves_no_results
    fails: [resume]
    saying: only the interrupted call
