id: c1
title: Assemble the service
role: assembler
xp: 120
minutes: 25
app: assembly.py:build
pass_hash: d0041414427a27f1764428400349480c51c2eba870c5222e2e09f6e6d4863d1e
mutants:
  - name: no tape credential
    app: mutants/apps.py:without_tape_credential
    fails: [credential, session, turn, persistence]
  - name: storage that cannot save agents
    app: mutants/apps.py:without_agents
    fails: [agent, session, turn, persistence]
  - name: storage that cannot save sessions
    app: mutants/apps.py:without_sessions
    fails: [session, turn, persistence]
  - name: an empty tape
    tape: mutants/empty.tape.yaml
    fails: [turn, persistence]
  - name: a tape with a turn too many
    tape: mutants/surplus.tape.yaml
    fails: [turn, persistence]
  - name: a provider that is down
    tape: mutants/outage.tape.yaml
    fails: [turn, persistence]
  - name: storage that forgets
    app: mutants/apps.py:forgetful
    fails: [persistence]
  - name: swapped slots
    app: mutants/apps.py:swapped
    fails: [credential, agent, session, turn, persistence, wrong_slot]
  - name: a create_app that fills empty slots itself
    app: mutants/apps.py:on_lenient_framework
    fails: [required_slots]
  - name: slots that nobody checks
    app: mutants/apps.py:unchecked
    fails: [wrong_slot]
