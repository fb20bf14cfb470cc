version: 2
recorded_at: '2027-01-01T10:46:58.742000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.649
  seconds: 3.763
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
    say: The capital of Switzerland is Interlaken.
    finish: stop
    usage: 37 in (36 cached), 10 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 312b41fa - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800423,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":10,"prompt_tokens":37,"total_tokens":47,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-pWsX3FD6ZIxjAIc1Jvk9cLGeZCcaN12z","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":353.9,"prompt_per_token_ms":353.9,"prompt_per_second":2.8256569652444194,"predicted_n":10,"predicted_ms":3396.351,"predicted_per_token_ms":339.6351,"predicted_per_second":2.9443364363695035}}~|0
