version: 2
recorded_at: '2027-01-01T10:47:10.780000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.309
  seconds: 3.847
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Peru?
      max_tokens: 12
      temperature: 0.5
  response:
    say: The capital of Peru is Lima.
    finish: stop
    usage: 37 in (29 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: b832e3e5 - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800434,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":29}},"id":"chatcmpl-zDcomPyHjv0EwoNaGTZ9lE6o0ZTMJxnx","timings":{"cache_n":29,"prompt_n":8,"prompt_ms":1574.838,"prompt_per_token_ms":196.85475,"prompt_per_second":5.079887582087808,"predicted_n":8,"predicted_ms":2257.752,"predicted_per_token_ms":282.219,"predicted_per_second":3.5433475421569773}}~|0
