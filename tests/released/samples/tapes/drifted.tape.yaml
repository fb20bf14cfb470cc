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
    status: 200
    text: '{"id":"rb89fc9c99cfb4c988586c5088ca641ae","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"Re: Hello"},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
