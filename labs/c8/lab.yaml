id: c8
title: Capstone
role: release engineer
xp: 240
minutes: 45
app: assembly.py:build
beside: [reminder.case.yaml]
processes: true
scripted: true
pass_hash: 4e866eb35acefd0bab278bd21642321980f6a2ce86b57367168e92657c8d78e7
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
  - name: a rule that is left out
    edits: [{file: assembly.py, old: "*sorted(RULES)", new: "*sorted(RULES)[1:]"}]
    fails: [rules]
    saying: Answer in the customer's language
  - name: a case that overlooks an argument
    edits: [{file: reminder.case.yaml, old: ", description: {contains: lid}", new: ""}]
    fails: [audit]
    saying: alter:TaskCreate.description
