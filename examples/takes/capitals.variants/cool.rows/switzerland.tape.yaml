version: 2
recorded_at: '2027-01-01T10:46:48.234000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.324
  seconds: 2.46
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
    say: The capital of Switzerland is Zurich.
    finish: stop
    usage: 37 in (29 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 91f9b36d - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800411,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":29}},"id":"chatcmpl-KvtOkD5I99MSUS4Y7kzYp04R0H2K0ckl","timings":{"cache_n":29,"prompt_n":8,"prompt_ms":1128.339,"prompt_per_token_ms":141.042375,"prompt_per_second":7.090067789910656,"predicted_n":8,"predicted_ms":1317.429,"predicted_per_token_ms":164.678625,"predicted_per_second":6.072433504955485}}~|0
