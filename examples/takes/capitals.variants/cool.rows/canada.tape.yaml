version: 2
recorded_at: '2027-01-01T10:47:44.714000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.527
  seconds: 3.786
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
    say: The capital of Canada is Ottawa.
    finish: stop
    usage: 37 in (29 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 962e2a05 - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800469,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":29}},"id":"chatcmpl-0Ha4uDN6Y5DOvO6pLkf5HWY3Jp8cKlRg","timings":{"cache_n":29,"prompt_n":8,"prompt_ms":1858.886,"prompt_per_token_ms":232.36075,"prompt_per_second":4.303652832933273,"predicted_n":8,"predicted_ms":1907.134,"predicted_per_token_ms":238.39175,"predicted_per_second":4.194776035663986}}~|0
