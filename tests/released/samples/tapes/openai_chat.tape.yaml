version: 1
note: Recorded by AgenArc 1.0.0.
turns:
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - $shared: system-1175e4751188
      - role: user
        content: What does sencha cost?
      tools:
        $shared: tools-e702b410cba6
  response:
    status: 200
    text: '{"id":"r747070b3d75e49709c24defd72428919","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_6ebb3cfa618445f1a575650da7a18b29","type":"function","function":{"name":"price","arguments":"{\"tea\": \"sencha\"}"}}]},"logprobs":null,"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
- id: t29378d70
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      stream: true
      messages:
      - $shared: system-1175e4751188
      - role: user
        content: What does sencha cost?
      - role: assistant
        tool_calls:
        - id: call_6ebb3cfa618445f1a575650da7a18b29
          function:
            arguments: '{"tea": "sencha"}'
            name: price
          type: function
      - role: tool
        tool_call_id: call_6ebb3cfa618445f1a575650da7a18b29
        content: '9.50'
      tools:
        $shared: tools-e702b410cba6
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"id":"r878bd46510d64678b17a426406564b7e","object":"chat.completion.chunk","created":1700000000,"model":"small","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":"r878bd46510d64678b17a426406564b7e","object":"chat.completion.chunk","created":1700000000,"model":"small","choices":[{"index":0,"delta":{"content":"It costs "},"finish_reason":null}]}'
    - 'data: {"id":"r878bd46510d64678b17a426406564b7e","object":"chat.completion.chunk","created":1700000000,"model":"small","choices":[{"index":0,"delta":{"content":"9.50."},"finish_reason":null}]}'
    - 'data: {"id":"r878bd46510d64678b17a426406564b7e","object":"chat.completion.chunk","created":1700000000,"model":"small","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}'
    - 'data: [DONE]'
- request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: small
      messages:
      - $turn: t29378d70
        items:
        - 0
        - 4
      - role: assistant
        content: It costs 9.50.
      - role: user
        content: Thanks.
      tools:
        $shared: tools-e702b410cba6
  response:
    status: 200
    text: '{"id":"r7b782dd240264edca417cc21fc931f01","object":"chat.completion","created":1700000000,"model":"small","choices":[{"index":0,"message":{"role":"assistant","content":"Welcome."},"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
now:
- '2027-01-01T03:31:40Z'
shared:
  system-1175e4751188:
    role: system
    content: You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. It is 2027-01-01T03:31:40Z, in session 19c6e387-d542-4570-abaf-cb02c2fc840b.
  tools-e702b410cba6:
  - type: function
    function:
      name: price
      description: 'Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. '
      parameters:
        type: object
        properties:
          tea:
            type: string
