version: 2
recorded_at: '2027-01-01T10:47:19.287000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.578
  seconds: 4.676
  request:
    url: http://127.0.0.1:34097/v1/chat/completions
    body:
      model: smollm2-135m
      messages:
      - role: user
        content: What is the capital of Peru?
      max_tokens: 12
      temperature: 0.5
  response:
    say: The capital of Peru is Lima, which is located on the
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 022326be - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800444,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-e0aCxrdqs0RUsuBLkG8jcDnjMCygFxGM","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":443.756,"prompt_per_token_ms":443.756,"prompt_per_second":2.253490657027736,"predicted_n":12,"predicted_ms":4207.963,"predicted_per_token_ms":350.6635833333333,"predicted_per_second":2.8517361012917655}}~|0
