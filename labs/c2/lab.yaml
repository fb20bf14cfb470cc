id: c2
title: Persistence
role: archivist
xp: 140
minutes: 25
app: assembly.py:build
needs: [postgresql]
processes: true
scripted: true
pass_hash: 899262fa421740cf811670fd50515bd49900112c01b2a73907246a2cb666c69b
mutants:
  - name: an agent that starts each turn afresh
    patch: mutants.py:amnesia
    fails: ["history[default]", "history[postgresql]"]
    saying: the second request to hold
  - name: storage that ignores the cursor
    patch: mutants.py:always_newest_page
    fails: ["pages[default]", "pages[postgresql]"]
    saying: the page before it
  - name: everyone is the same user
    patch: mutants.py:one_user
    fails: ["other_user[default]", "other_user[postgresql]"]
    saying: another user to get
  - name: a database file for each process
    edits: [{file: assembly.py, old: "'service.db'", new: "str(__import__('os').getpid())"}]
    fails: ["restart[default]"]
    saying: the new process to know the session
  - name: the given storage is ignored
    edits: [{file: assembly.py, old: "given or ", new: ""}]
    fails: ["restart[postgresql]"]
    saying: rows in PostgreSQL
