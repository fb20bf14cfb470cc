version: 2
recorded_at: '2027-01-01T10:46:32.439000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.304
  seconds: 2.102
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Norway?
      max_tokens: 12
      temperature: 0.5
  response:
    say: The capital of Norway is Oslo.
    finish: stop
    usage: 37 in, 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 3c88be88 - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800394,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":0}},"id":"chatcmpl-w7QlwvfxDEhYgWsSbYBnqOfERu6tARgr","timings":{"cache_n":0,"prompt_n":37,"prompt_ms":871.457,"prompt_per_token_ms":23.552891891891893,"prompt_per_second":42.4576313002248,"predicted_n":8,"predicted_ms":1216.57,"predicted_per_token_ms":152.07125,"predicted_per_second":6.575864931734302}}~|0
