version: 2
recorded_at: '2027-01-01T10:47:24.925000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.485
  seconds: 5.918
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
    say: Peru, officially known as the Republic of Peru, is
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: d9fc43ee - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800451,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-gziEXdKHtLr8s6G1kj5S5ZEuk8CZ6ReP","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":517.181,"prompt_per_token_ms":517.181,"prompt_per_second":1.9335590441257509,"predicted_n":12,"predicted_ms":5372.353,"predicted_per_token_ms":447.6960833333333,"predicted_per_second":2.2336581382496647}}~|0
