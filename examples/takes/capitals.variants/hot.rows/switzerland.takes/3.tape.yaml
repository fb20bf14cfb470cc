version: 2
recorded_at: '2027-01-01T10:47:06.840000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.446
  seconds: 3.23
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Switzerland?
      max_tokens: 12
      temperature: 1.5
  response:
    say: The capital of Switzerland is Geneva, nestled between Geneva, the
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: bf7edf57 - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800430,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-HxQByicm93pUxKioX7XxKxPeOgZ9Zumz","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":317.082,"prompt_per_token_ms":317.082,"prompt_per_second":3.153758333806397,"predicted_n":12,"predicted_ms":2891.4,"predicted_per_token_ms":240.95000000000002,"predicted_per_second":4.150238638721726}}~|0
