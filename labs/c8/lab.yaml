id: c8
title: Capstone
role: release engineer
xp: 240
minutes: 45
app: assembly.py:build
processes: true
scripted: true
pass_hash: 440aa0a530119a5735ef870ef999bca099b2e4999627fa645d653e92ea964ac3
mutants:
  - name: a recorder that notes the key
    patch: mutants.py:notes_the_key
    fails: [record]
    saying: the key on the tape
  - name: a prompt that differs in each process
    edits: [{file: assembly.py, old: "*sorted(RULES)", new: "f'Worker {__import__(\"os\").getpid()}'"}]
    fails: [replay]
    saying: 2 drifts
  - name: rules that replace the agent's prompt
    edits: [{file: assembly.py, old: "[current_prompt, ", new: "["}]
    fails: [drift]
    saying: ledger clean
  - name: a middleware that hides a cut stream
    app: mutants.py:hides_cuts
    fails: [sweep]
    saying: "call-2 cut:"
