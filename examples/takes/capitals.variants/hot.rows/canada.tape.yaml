version: 2
recorded_at: '2027-01-01T10:47:59.297000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.439
  seconds: 6.681
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Canada?
      max_tokens: 12
      temperature: 1.5
  response:
    say: Canada is a country in North America. The capital of Canada
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 1027f5cb - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800486,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-H9YB5cl4bVsp162ti4yBQNoUUgIEdwxO","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":570.498,"prompt_per_token_ms":570.498,"prompt_per_second":1.7528545235916688,"predicted_n":12,"predicted_ms":6093.771,"predicted_per_token_ms":507.81424999999996,"predicted_per_second":1.9692239829819664}}~|0
