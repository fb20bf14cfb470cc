version: 1
turns:
- request:
    url: http://127.0.0.1:34043/v1/messages
    body:
      max_tokens: 50
      messages:
      - role: user
        content: Hi
      model: claude
      tools:
      - name: look_up
        description: Finds an age.
        input_schema:
          type: object
          properties: {}
  response:
    status: 200
    headers:
      content-type: application/json
      retry-after-ms: '1'
    text: '{"type": "message", "stop_reason": "tool_use", "content": [{"type": "thinking", "thinking": "Look it up.", "signature": "abc"}, {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {}}]}'
- request:
    url: http://127.0.0.1:34043/v1/messages
    body:
      max_tokens: 4096
      messages:
      - role: user
        content: Hi
      - role: assistant
        content:
        - type: tool_use
          id: toolu_1
          name: look_up
          input: {}
      - role: user
        content:
        - type: tool_result
          tool_use_id: toolu_1
          content: '3'
      model: claude
      output_config:
        format:
          type: json_schema
          schema:
            type: object
            properties:
              age:
                type: integer
                minimum: 1
  response:
    status: 200
    headers:
      content-type: application/json
      retry-after-ms: '1'
    text: '{"content": [{"type": "text", "text": "{\"age\": 3}"}], "stop_reason": "end_turn"}'
