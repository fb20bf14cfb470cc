version: 2
recorded_at: '2027-01-01T10:48:06.878000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.537
  seconds: 7.47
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
    say: As of 2021, the capital city of
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 90ffbe12 - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800494,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-FGc5iuozQ4iFD6CqssE3UE5Xl7HHEV6Y","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":542.613,"prompt_per_token_ms":542.613,"prompt_per_second":1.8429340985195708,"predicted_n":12,"predicted_ms":6907.532,"predicted_per_token_ms":575.6276666666666,"predicted_per_second":1.7372340801316593}}~|0
