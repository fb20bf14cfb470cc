version: 2
recorded_at: '2027-01-01T10:47:03.461000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.512
  seconds: 2.531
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
    say: The capital of Switzerland is Zurich.
    finish: stop
    usage: 37 in (36 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 3705ced5 - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800426,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-uqZnnTszDA4ZLZGnyBC6GYUhoxUowF2w","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":371.446,"prompt_per_token_ms":371.446,"prompt_per_second":2.6921813668743235,"predicted_n":8,"predicted_ms":2143.783,"predicted_per_token_ms":267.972875,"predicted_per_second":3.7317209810881047}}~|0
