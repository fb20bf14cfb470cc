id: c3
title: Streaming
role: broadcaster
xp: 140
minutes: 25
app: assembly.py:build
processes: true
scripted: true
pass_hash: 5db548c3510a231b8581510ce1dea2e8e35be3de473f44c23ed470c51126e996
mutants:
  - name: a middleware that loses an event
    edits:
      - file: assembly.py
        old: "            # exercise:"
        new: |2-
                      if b"TEXT_BLOCK_END" in message.get("body", b""):
                          return None
                      # exercise:
    fails: [order]
    saying: events in the order
  - name: a bus that ignores the cursor
    patch: mutants.py:replays_everything
    fails: [cursor]
    saying: the first event
  - name: a second message is dropped with a 200
    patch: mutants.py:drops_second_message
    fails: [busy]
    saying: a second POST /chat/
  - name: storage that discards partial text
    patch: mutants.py:discards_partial_text
    fails: [interrupt]
    saying: the stored text
  - name: a middleware that is left out
    edits: [{file: assembly.py, old: "[Middleware(NoSniffing)]", new: "[]"}]
    fails: [middleware]
    saying: x-content-type-options
