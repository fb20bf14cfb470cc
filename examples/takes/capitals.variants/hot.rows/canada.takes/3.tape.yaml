version: 2
recorded_at: '2027-01-01T10:48:15.426000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.7
  seconds: 5.953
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
    say: The capital of Canada is Ottawa.
    finish: stop
    usage: 37 in (36 cached), 8 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 6810aacd - ~|{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800502,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-C229xp1WcOhkph9b25bxCITFvyAK1Rg7","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":801.834,"prompt_per_token_ms":801.834,"prompt_per_second":1.2471409294193063,"predicted_n":8,"predicted_ms":5121.576,"predicted_per_token_ms":640.197,"predicted_per_second":1.5620191909677803}}~|0
