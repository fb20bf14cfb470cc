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
        content: Where is rooibos from?
  response:
    status: 200
    text: '{"id":"r5d58a454cfa24481add2819043699896","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"From South Africa."},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
