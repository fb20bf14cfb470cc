version: 2
recorded_at: '2027-01-01T10:46:54.600000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.381
  seconds: 3.4
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Switzerland?
      max_tokens: 12
      temperature: 0.5
  response:
    say: The capital of Switzerland is Geneva.
    finish: stop
    usage: 37 in (36 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: ce4d08dd - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800418,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-fte01ghgbaHRWAT10m2B002GiwPSyFFS","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":419.875,"prompt_per_token_ms":419.875,"prompt_per_second":2.3816612086930635,"predicted_n":8,"predicted_ms":2967.843,"predicted_per_token_ms":370.980375,"predicted_per_second":2.6955603783623325}}~|0
