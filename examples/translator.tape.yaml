version: 1
note: Scripted. Ask "Good morning"
turns:
  - when: {system: French, user: Good morning}
    say: Bonjour
  - when: {system: German, user: Good morning}
    say: Guten Morgen
