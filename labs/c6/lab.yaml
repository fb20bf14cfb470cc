id: c6
title: Bus and teams
role: dispatcher
xp: 200
minutes: 40
app: assembly.py:build
needs: [redis]
processes: true
scripted: true
pass_hash: a141b099c71bf763586ca0622da171c0833b69f3767332272bc68d07d00b8054
mutants:
  - name: storage that loses what the inbox brought
    patch: mutants.py:loses_inbox_messages
    fails: [task, report]
    saying: "'s history"
  - name: the given bus is ignored
    edits: [{file: assembly.py, old: "message_bus or ", new: ""}]
    fails: ["status[redis]", "events[redis]"]
    saying: through the bus that the assembly is given
  - name: a replica that interrupts only its own runs
    patch: mutants.py:interrupts_only_own_runs
    fails: ["interrupt[redis]"]
    saying: "the interrupt: 202"
  - name: Redis, whatever is given
    patch: mutants.py:always_redis
    fails: ["status[memory]", "events[memory]", "interrupt[memory]"]
    saying: the other replica
