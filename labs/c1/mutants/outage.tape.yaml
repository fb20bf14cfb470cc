version: 1
turns:
  - {error: 503, times: any}
