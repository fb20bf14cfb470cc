version: 1
turns:
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - role: system
        content: Shop <<tape:envshopkey:1>> pays with [REDACTED] today.
      - role: user
        content: Hello
      temperature: 0.7
  response:
    status: 200
    text: '{"id":"r688a97ee32a949eaa0d8439f3918fe0a","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"Good morning."},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
