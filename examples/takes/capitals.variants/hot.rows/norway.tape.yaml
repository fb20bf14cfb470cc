version: 2
recorded_at: '2027-01-01T10:46:42.079000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.312
  seconds: 1.558
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Norway?
      max_tokens: 12
      temperature: 1.5
  response:
    say: The capital of Norway is Oslo.
    finish: stop
    usage: 37 in (36 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 9763d810 - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800403,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-T0IcjSF4WBWnHVyj7hYWMIpQeYzKFDX0","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":266.125,"prompt_per_token_ms":266.125,"prompt_per_second":3.757632691404415,"predicted_n":8,"predicted_ms":1274.806,"predicted_per_token_ms":159.35075,"predicted_per_second":6.27546465893634}}~|0
