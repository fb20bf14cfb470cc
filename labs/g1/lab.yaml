id: g1
title: Prompt and fallback
role: drafter
xp: 120
minutes: 20
app: greeter.agrc
scripted: true
open_nodes:
  model: send prompts/system.pt as the system_prompt, and list two providers
  remember: add the answer to the same history as the question
pass_hash: d84d2848e5fadfdf1ee2ceaf8f6b38cf2bbcaf81854ee1e64fe22812286712bc
mutants:
  - name: the question is given as the answer
    edits:
      - file: greeter.agrc/flow.json
        old: '"model", "sourcePort": "response", "target": "reply"'
        new: '"start", "sourcePort": "payload", "target": "reply"'
    fails: [answer]
    saying: The last Log
  - name: a prompt without the customer
    edits: [{file: greeter.agrc/prompts/system.pt, old: "{{customer}}", new: unknown}]
    fails: [prompt]
    saying: to name Ada
  - name: two histories
    edits: [{file: greeter.agrc/flow.json, old: 'answer", "config": {"history": "chat"', new: 'answer", "config": {"history": "log"'}]
    fails: [history]
    saying: the second request
  - name: an SDK that gives up on a 429
    patch: mutants.py:gives_up_on_429
    fails: [retry]
    saying: the providers asked
  - name: one provider
    edits: [{file: greeter.agrc/flow.json, old: ', "anthropic"', new: ""}]
    fails: [fallback]
    saying: two different providers
  - name: a failure that is skipped
    edits: [{file: greeter.agrc/flow.json, old: '"label": "Answer",', new: '"label": "Answer", "errorHandling": {"strategy": "skip"},'}]
    fails: [outage]
    saying: partial
