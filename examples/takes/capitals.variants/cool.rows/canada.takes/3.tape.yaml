version: 2
recorded_at: '2027-01-01T10:47:53.320000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.386
  seconds: 5.293
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Canada?
      max_tokens: 12
      temperature: 0.5
  response:
    say: The capital of Canada is Ottawa, located in the province of
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 6b60a5eb - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800478,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-vFZWQzHtF3Jd1CW5Gfw883wpoZ6UXhMq","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":346.681,"prompt_per_token_ms":346.681,"prompt_per_second":2.8844961217949643,"predicted_n":12,"predicted_ms":4913.803,"predicted_per_token_ms":409.48358333333334,"predicted_per_second":2.442100344682113}}~|0
