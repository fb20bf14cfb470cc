name: AgenArc
on: [push, pull_request]
permissions:
  contents: read
jobs:
  cases:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "PYTHON"
      # Cases of flows or of AgentScope services need an extra: put [flows] or [agentscope] after
      # the name of AgenArc's package or wheel, in quotes.
      - name: Install
        run: |
          if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
          if [ -f setup.py ] || grep -qs '^\[build-system\]' pyproject.toml; then
            pip install .
          elif grep -qs '^\[project\]' pyproject.toml; then # an application, which cannot be built
            python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"].get("dependencies", []), sep="\n")' |
              pip install -r /dev/stdin
          fi
          pip install REQUIREMENT
      # Replay needs no key. --audit fails a case that would pass a worse model too.
      # Add --sweep to see how your agent takes a provider's faults.
      - name: Run the cases
        run: agenarc lab run evals --audit --html report.html --markdown report.md --json report.json
      - name: Show the report
        if: always()
        run: if [ -f report.md ]; then cat report.md >> "$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: agenarc-report
          path: | # for `agenarc tape accept --from report.json`
            report.html
            report.json
