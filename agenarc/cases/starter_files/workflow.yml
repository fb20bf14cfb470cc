name: AgenArc
on: [push, pull_request]
permissions:
  contents: read
jobs:
  cases:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: |
          pip install REQUIREMENT
          if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
          if grep -qs '^\[project\]' pyproject.toml; then pip install .; fi
      # Replay needs no key. Add --sweep to see how your agent takes a provider's faults.
      - name: Run the cases
        run: agenarc lab run evals --html report.html --markdown report.md
      - name: Show the report
        if: always()
        run: if [ -f report.md ]; then cat report.md >> "$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: agenarc-report
          path: report.html
