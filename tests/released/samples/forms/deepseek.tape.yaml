version: 1
turns:
- request:
    url: http://127.0.0.1:36717/v1/chat/completions
    body:
      model: gpt-5-mini
      messages:
      - role: user
        content: Hi
      max_tokens: 50
      temperature: 0.7
      tools:
      - type: function
        function:
          name: look_up
          description: Finds an age.
          parameters:
            type: object
            properties: {}
  response:
    status: 200
    headers:
      content-type: application/json
      retry-after-ms: '1'
    text: '{"choices": [{"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "content": null, "reasoning_content": "Look it up.", "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}]}}]}'
- request:
    url: http://127.0.0.1:36717/v1/chat/completions
    body:
      model: gpt-5-mini
      messages:
      - role: user
        content: Hi
      - role: assistant
        content: null
        tool_calls:
        - id: call_1
          type: function
          function:
            name: look_up
            arguments: '{}'
      - role: tool
        tool_call_id: call_1
        content: '3'
      response_format:
        type: json_schema
        json_schema:
          name: response
          schema:
            type: object
            properties:
              age:
                type: integer
                minimum: 1
      temperature: 0.7
  response:
    status: 200
    headers:
      content-type: application/json
      retry-after-ms: '1'
    text: '{"choices": [{"index": 0, "message": {"role": "assistant", "content": "{\"age\": 3}"}, "finish_reason": "stop"}]}'
