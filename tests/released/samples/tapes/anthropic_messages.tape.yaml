version: 1
note: Recorded by AgenArc 1.0.0.
turns:
- request:
    url: http://provider.invalid/v1/messages
    body:
      max_tokens: 50
      messages:
      - role: user
        content: What does sencha cost?
      model: small
      system:
        $shared: system-2e992b473c49
      tools:
        $shared: tools-ff9bc35af490
  response:
    status: 200
    text: '{"id":"r3f3587567d134fcfbe70bd82576a8947","type":"message","role":"assistant","model":"small","content":[{"type":"tool_use","id":"call_18ca6558f56b433d85e02b9ba221e017","name":"price","input":{"tea":"sencha"}}],"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}'
- id: tba0148f9
  request:
    url: http://provider.invalid/v1/messages
    body:
      max_tokens: 50
      messages:
      - role: user
        content: What does sencha cost?
      - role: assistant
        content:
        - id: call_18ca6558f56b433d85e02b9ba221e017
          input:
            tea: sencha
          name: price
          type: tool_use
      - role: user
        content:
        - type: tool_result
          tool_use_id: call_18ca6558f56b433d85e02b9ba221e017
          content: '9.50'
      model: small
      system:
        $shared: system-2e992b473c49
      tools:
        $shared: tools-ff9bc35af490
      stream: true
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: message_start
      data: {"type":"message_start","message":{"id":"rb90cbe793e0041f881bfb5d701831e22","type":"message","role":"assistant","model":"small","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}}
    - |-
      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"It costs "}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"9.50."}}
    - |-
      event: content_block_stop
      data: {"type":"content_block_stop","index":0}
    - |-
      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":0}}
    - |-
      event: message_stop
      data: {"type":"message_stop"}
- request:
    url: http://provider.invalid/v1/messages
    body:
      max_tokens: 50
      messages:
      - $turn: tba0148f9
        items:
        - 0
        - 3
      - role: assistant
        content: It costs 9.50.
      - role: user
        content: Thanks.
      model: small
      system:
        $shared: system-2e992b473c49
      tools:
        $shared: tools-ff9bc35af490
  response:
    status: 200
    text: '{"id":"r8f19c482716a49a1bd779547ec386301","type":"message","role":"assistant","model":"small","content":[{"type":"text","text":"Welcome."}],"stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}'
now:
- '2027-01-01T03:31:40Z'
shared:
  system-2e992b473c49: You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. It is 2027-01-01T03:31:40Z, in session 6ecc49c5-feb2-4305-b161-53bd1de0df61.
  tools-ff9bc35af490:
  - name: price
    description: 'Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. '
    input_schema:
      type: object
      properties:
        tea:
          type: string
