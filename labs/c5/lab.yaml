id: c5
title: Provider failure
role: firefighter
xp: 160
minutes: 30
app: assembly.py:build
processes: true
scripted: true
pass_hash: 3b2d1a74249b82c07c8db6ed9874528e3b70da204db904f79aa0b1cbd4b4f492
mutants:
  - name: a model that never retries
    patch: mutants.py:never_retries
    fails: [retry]
    saying: RateLimitError
  - name: a middleware that swallows the failure
    edits: [{file: assembly.py, old: "            raise\n", new: ""}]
    fails: [fallback]
    saying: the models asked
  - name: a model that takes a cut for the end
    patch: mutants.py:hides_cuts
    fails: [cut]
    saying: Half an answer
  - name: a middleware that replaces the exception
    edits: [{file: assembly.py, old: "            raise\n", new: "        raise RuntimeError('failed')\n"}]
    fails: [categories]
    saying: after a 400
  - name: a limit that is off by one
    patch: mutants.py:one_lap_more
    fails: [iterations]
    saying: exceed_max_iters
  - name: an agent that never compresses
    patch: mutants.py:never_compresses
    fails: [compression]
    saying: a call for a summary
  - name: a middleware that logs nothing
    edits: [{file: assembly.py, old: log.warning(, new: (}]
    fails: [log]
    saying: a line in the log
