version: 2
recorded_at: '2027-01-01T10:47:15.281000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.434
  seconds: 3.119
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
    usage: 37 in (36 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: fb0bc09f - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800438,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-abg7UOop8w7ODr9GglSYrNGFgvXVSJLy","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":356.234,"prompt_per_token_ms":356.234,"prompt_per_second":2.8071436190818395,"predicted_n":8,"predicted_ms":2740.728,"predicted_per_token_ms":342.591,"predicted_per_second":2.9189324880104848}}~|0
