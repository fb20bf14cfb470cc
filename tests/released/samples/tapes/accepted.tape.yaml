version: 1
turns:
- stale: true
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - role: system
        content: Be warm.
      - role: user
        content: Hello
  response:
    status: 200
    text: '{"id":"r814e350b2b684d0ebd8947d360bd2cc1","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"Re: Hello"},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
