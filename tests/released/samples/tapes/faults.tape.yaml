version: 1
turns:
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - role: system
        content: Be brief.
      - role: user
        content: Hello
  response:
    status: 429
    headers:
      content-type: application/json
      retry-after: '1'
    text: '{"error": {"message": "Slow down"}}'
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - role: system
        content: Be brief.
      - role: user
        content: Hello
  response:
    ends: disconnect
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - role: system
        content: Be brief.
      - role: user
        content: Hello
  response:
    status: 200
    text: '{"id":"r8096aabc9e2949b683fc0da180676f01","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"At last."},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
