version: 2
recorded_at: '2027-01-01T10:47:31.713000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.65
  seconds: 6.399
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
    say: Pero is the capital city of Peru and is located in
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 49b1e4af - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800458,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-H6qqXqOoWY1eeKb1dPpTgWHIwbhiSx8j","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":605.638,"prompt_per_token_ms":605.638,"prompt_per_second":1.6511513478348452,"predicted_n":12,"predicted_ms":5768.691,"predicted_per_token_ms":480.72425,"predicted_per_second":2.0801946230089285}}~|0
