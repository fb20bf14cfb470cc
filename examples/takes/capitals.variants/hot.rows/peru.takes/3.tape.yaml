version: 2
recorded_at: '2027-01-01T10:47:39.072000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.477
  seconds: 4.864
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Peru?
      max_tokens: 12
      temperature: 1.5
  response:
    say: The capital of Peru is Lima, which is situated in the
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 53916f67 - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800464,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-c7wqjVpVE8dv5DFRTrIlzyfer50WKTn2","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":457.766,"prompt_per_token_ms":457.766,"prompt_per_second":2.184522223144576,"predicted_n":12,"predicted_ms":4387.711,"predicted_per_token_ms":365.64258333333333,"predicted_per_second":2.734911209968022}}~|0
