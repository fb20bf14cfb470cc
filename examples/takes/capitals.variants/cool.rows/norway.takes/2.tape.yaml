version: 2
recorded_at: '2027-01-01T10:46:36.702000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.362
  seconds: 2.155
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
    say: The capital of Norway is Oslo, which is located in the
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 6efc502d - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800399,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-dxK9n2RZfxWHH3O7rr7B2TsdVWHX5dcY","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":278.221,"prompt_per_token_ms":278.221,"prompt_per_second":3.5942649907807103,"predicted_n":12,"predicted_ms":1863.886,"predicted_per_token_ms":155.32383333333334,"predicted_per_second":6.438161990593845}}~|0
