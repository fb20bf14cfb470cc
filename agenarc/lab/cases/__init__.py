"""Cases: checks without Python, in `NAME.case.yaml`.

pytest collects them (`plugin`). Each attempt at one runs in a child process (`pool`, `worker`,
`attempt`), so that a target which hangs or crashes costs only its own case.
"""
