id: c5
title: Provider failure
role: firefighter
xp: 160
minutes: 30
app: assembly.py:build
processes: true
scripted: true
pass_hash: 8adf985ae40a1161fa99da06e40033e5f1fd4679b9acaccde6e24fc2c3835338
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
