id: g2
title: Branches and loops
role: architect
xp: 160
minutes: 30
app: desks.agrc
scripted: true
open_nodes:
  route: send "refund" to the port billing, "parcel" to shipping, and all else to front
  gather: make a list of every desk's reply
  fits: send a text of over 60 characters to the port long, and others to done, for at most 3 laps
pass_hash: c32aeadf787c1e811542879a126baac608d6fef6d05433487121e5f8d46675b6
mutants:
  - name: a condition that always holds
    edits: [{file: desks.agrc/flow.json, old: '"value": "parcel"', new: '"value": ""'}]
    fails: [route]
    saying: the desks asked
  - name: a default that leads to billing
    edits: [{file: desks.agrc/flow.json, old: '"desk": "front"', new: '"desk": "billing"'}]
    fails: [default]
    saying: the desks asked
  - name: a join that keeps one branch
    edits:
      - {file: desks.agrc/flow.json, old: '"concat"', new: '"first"'}
      - {file: desks.agrc/flow.json, old: "' '.join(input)", new: input}
    fails: [join]
  - name: a child that is given the parent's value
    edits: [{file: desks.agrc/flow.json, old: '"desk": "shipping"', new: '"desk": "shipping", "note": "{{note}}"'}]
    fails: [subgraph]
  - name: a loop that ends too soon
    edits: [{file: desks.agrc/flow.json, old: "{61}", new: "{81}"}]
    fails: [loop]
    saying: the number of laps
  - name: a looser limit
    edits: [{file: desks.agrc/flow.json, old: '"max_iterations": 3', new: '"max_iterations": 5'}]
    fails: [limit]
