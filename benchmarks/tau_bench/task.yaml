# What every imported case shares. Its row holds the task.
target: {python: "airline:Agent", init: {policy: "{{policy}}"}, method: reply, state: changes}
steps:
  - simulate: {goal: "{{instruction}}", turns: 31}
expect:
  check: ["airline:database_is_right", "airline:outputs_are_said"]
