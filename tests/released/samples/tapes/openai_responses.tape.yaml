version: 1
note: Recorded by AgenArc 1.0.0.
turns:
- request:
    url: http://provider.invalid/v1/responses
    body:
      model: small
      input:
      - role: user
        content: What does sencha cost?
      instructions:
        $shared: instructions-01bd0ffcccee
      tools:
        $shared: tools-10d2fa97c126
  response:
    status: 200
    text: '{"id":"r8cadbbbbb33543a69447ea3f961a945f","object":"response","created_at":1700000000,"model":"small","status":"completed","error":null,"incomplete_details":null,"output":[{"id":"fc_r8cadbbbbb33543a69447ea3f961a945f_0","type":"function_call","status":"completed","call_id":"call_0e539ef50ea043419b13b201f18954f8","name":"price","arguments":"{\"tea\": \"sencha\"}"}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens":0,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}'
- id: t5d33783e
  request:
    url: http://provider.invalid/v1/responses
    body:
      model: small
      stream: true
      input:
      - role: user
        content: What does sencha cost?
      - arguments: '{"tea": "sencha"}'
        call_id: call_0e539ef50ea043419b13b201f18954f8
        name: price
        type: function_call
      - type: function_call_output
        call_id: call_0e539ef50ea043419b13b201f18954f8
        output: '9.50'
      instructions:
        $shared: instructions-01bd0ffcccee
      tools:
        $shared: tools-10d2fa97c126
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: response.created
      data: {"type":"response.created","sequence_number":0,"response":{"id":"r161d49096c78479c8013d6a394edb5da","object":"response","created_at":1700000000,"model":"small","status":"in_progress","error":null,"incomplete_details":null,"output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}
    - |-
      event: response.in_progress
      data: {"type":"response.in_progress","sequence_number":1,"response":{"id":"r161d49096c78479c8013d6a394edb5da","object":"response","created_at":1700000000,"model":"small","status":"in_progress","error":null,"incomplete_details":null,"output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}
    - |-
      event: response.output_item.added
      data: {"type":"response.output_item.added","sequence_number":2,"output_index":0,"item":{"id":"msg_r161d49096c78479c8013d6a394edb5da","type":"message","role":"assistant","status":"in_progress","content":[]}}
    - |-
      event: response.content_part.added
      data: {"type":"response.content_part.added","sequence_number":3,"output_index":0,"item_id":"msg_r161d49096c78479c8013d6a394edb5da","content_index":0,"part":{"type":"output_text","text":"","annotations":[]}}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","sequence_number":4,"output_index":0,"item_id":"msg_r161d49096c78479c8013d6a394edb5da","content_index":0,"delta":"It costs ","logprobs":[]}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","sequence_number":5,"output_index":0,"item_id":"msg_r161d49096c78479c8013d6a394edb5da","content_index":0,"delta":"9.50.","logprobs":[]}
    - |-
      event: response.output_text.done
      data: {"type":"response.output_text.done","sequence_number":6,"output_index":0,"item_id":"msg_r161d49096c78479c8013d6a394edb5da","content_index":0,"text":"It costs 9.50.","logprobs":[]}
    - |-
      event: response.content_part.done
      data: {"type":"response.content_part.done","sequence_number":7,"output_index":0,"item_id":"msg_r161d49096c78479c8013d6a394edb5da","content_index":0,"part":{"type":"output_text","text":"It costs 9.50.","annotations":[]}}
    - |-
      event: response.output_item.done
      data: {"type":"response.output_item.done","sequence_number":8,"output_index":0,"item":{"id":"msg_r161d49096c78479c8013d6a394edb5da","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"It costs 9.50.","annotations":[]}]}}
    - |-
      event: response.completed
      data: {"type":"response.completed","sequence_number":9,"response":{"id":"r161d49096c78479c8013d6a394edb5da","object":"response","created_at":1700000000,"model":"small","status":"completed","error":null,"incomplete_details":null,"output":[{"id":"msg_r161d49096c78479c8013d6a394edb5da","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"It costs 9.50.","annotations":[]}]}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens":0,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}}
- request:
    url: http://provider.invalid/v1/responses
    body:
      model: small
      input:
      - $turn: t5d33783e
        items:
        - 0
        - 3
      - role: assistant
        content: It costs 9.50.
      - role: user
        content: Thanks.
      instructions:
        $shared: instructions-01bd0ffcccee
      tools:
        $shared: tools-10d2fa97c126
  response:
    status: 200
    text: '{"id":"rce2dccbd64884397bca8f129eeafb5d7","object":"response","created_at":1700000000,"model":"small","status":"completed","error":null,"incomplete_details":null,"output":[{"id":"msg_rce2dccbd64884397bca8f129eeafb5d7","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"Welcome.","annotations":[]}]}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens":0,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}'
now:
- '2027-01-01T03:31:40Z'
shared:
  instructions-01bd0ffcccee: You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. You answer questions for a tea shop. It is 2027-01-01T03:31:40Z, in session cd17a9a2-81e6-419f-8bb6-9fbccd498692.
  tools-10d2fa97c126:
  - type: function
    parameters:
      type: object
      properties:
        tea:
          type: string
    name: price
    description: 'Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. Gives the price of 100 g of a tea. '
