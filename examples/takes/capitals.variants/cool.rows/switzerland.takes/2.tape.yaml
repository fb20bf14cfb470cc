version: 2
recorded_at: '2027-01-01T10:46:51.201000+00:00'
zone: Etc/UTC
varies: []
turns:
- started: 0.314
  seconds: 2.734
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
    say: The capital of Switzerland is Geneva. It is a city located
    finish: length
    usage: 37 in (36 cached), 12 out
    headers: {content-type: application/json; charset=utf-8}
    wire: 5f9f69bd - ~|{"choices":[{"finish_reason":"length","index":0,"message":{"role":"assistant","content":"~{say 0:}"}}],"created":1798800414,"model":"smollm2-135m","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":12,"prompt_tokens":37,"total_tokens":49,"prompt_tokens_details":{"cached_tokens":36}},"id":"chatcmpl-YVMmfa8X3JcVHXTU5CKFMN04BmCn2UnR","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":192.543,"prompt_per_token_ms":192.543,"prompt_per_second":5.193645055909589,"predicted_n":12,"predicted_ms":2533.832,"predicted_per_token_ms":211.15266666666665,"predicted_per_second":4.73590987879228}}~|0
