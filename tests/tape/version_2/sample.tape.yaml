# A sample of version 2. Never write it again.
version: 2
recorded_at: '2026-03-01T09:30:00+01:00'
zone: Europe/Paris
varies: []
redact:
- C-\d{6}
turns:
- stale: prompt
  started: 0.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m0
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
      stream_options: {include_usage: true}
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: text/event-stream}
    wire: 'a2728bd3 - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{"role":"assistant","content":null},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{"reasoning_content":"~{think 0:}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"price","arguments":""}}]},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"~{call1 ~*}"}}]},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m0","choices":[],"usage":{"prompt_tokens":7,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":5,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":12}}~n~n~|data: [DONE]~n~n~|0 1 2,9 2,5 2,14: 3 4,8 4,8: 5 6 7'
- spare: true
  started: 1.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/responses
    body:
      model: m1
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: text/event-stream}
    wire: '48ad4873 - ~|event: response.created~ndata: {"type":"response.created","sequence_number":0,"response":{"id":"r","object":"response","created_at":1700000000,"model":"m1","status":"in_progress","error":null,"incomplete_details":null,"output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}~n~n~|event: response.in_progress~ndata: {"type":"response.in_progress","sequence_number":1,"response":{"id":"r","object":"response","created_at":1700000000,"model":"m1","status":"in_progress","error":null,"incomplete_details":null,"output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}~n~n~|event: response.output_item.added~ndata: {"type":"response.output_item.added","sequence_number":2,"output_index":0,"item":{"id":"rs_r","type":"reasoning","summary":[],"encrypted_content":null}}~n~n~|event: response.reasoning_summary_part.added~ndata: {"type":"response.reasoning_summary_part.added","sequence_number":3,"output_index":0,"item_id":"rs_r","summary_index":0,"part":{"type":"summary_text","text":""}}~n~n~|event: response.reasoning_summary_text.delta~ndata: {"type":"response.reasoning_summary_text.delta","sequence_number":4,"output_index":0,"item_id":"rs_r","summary_index":0,"delta":"~{think 0:}"}~n~n~|event: response.reasoning_summary_text.done~ndata: {"type":"response.reasoning_summary_text.done","sequence_number":5,"output_index":0,"item_id":"rs_r","summary_index":0,"text":"~{think 0:}"}~n~n~|event: response.reasoning_summary_part.done~ndata: {"type":"response.reasoning_summary_part.done","sequence_number":6,"output_index":0,"item_id":"rs_r","summary_index":0,"part":{"type":"summary_text","text":"~{think 0:}"}}~n~n~|event: response.output_item.done~ndata: {"type":"response.output_item.done","sequence_number":7,"output_index":0,"item":{"id":"rs_r","type":"reasoning","summary":[{"type":"summary_text","text":"~{think 0:}"}],"encrypted_content":null}}~n~n~|event: response.output_item.added~ndata: {"type":"response.output_item.added","sequence_number":8,"output_index":1,"item":{"id":"msg_r","type":"message","role":"assistant","status":"in_progress","content":[]}}~n~n~|event: response.content_part.added~ndata: {"type":"response.content_part.added","sequence_number":9,"output_index":1,"item_id":"msg_r","content_index":0,"part":{"type":"output_text","text":"","annotations":[]}}~n~n~|event: response.output_text.delta~ndata: {"type":"response.output_text.delta","sequence_number":~*,"output_index":1,"item_id":"msg_r","content_index":0,"delta":"~{say ~*}","logprobs":[]}~n~n~|event: response.output_text.done~ndata: {"type":"response.output_text.done","sequence_number":13,"output_index":1,"item_id":"msg_r","content_index":0,"text":"~{say 0:}","logprobs":[]}~n~n~|event: response.content_part.done~ndata: {"type":"response.content_part.done","sequence_number":14,"output_index":1,"item_id":"msg_r","content_index":0,"part":{"type":"output_text","text":"~{say 0:}","annotations":[]}}~n~n~|event: response.output_item.done~ndata: {"type":"response.output_item.done","sequence_number":15,"output_index":1,"item":{"id":"msg_r","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"~{say 0:}","annotations":[]}]}}~n~n~|event: response.output_item.added~ndata: {"type":"response.output_item.added","sequence_number":16,"output_index":2,"item":{"id":"fc_r_0","status":"in_progress","call_id":"call_1","type":"function_call","name":"price","arguments":""}}~n~n~|event: response.function_call_arguments.delta~ndata: {"type":"response.function_call_arguments.delta","sequence_number":~*,"output_index":2,"item_id":"fc_r_0","delta":"~{call1 ~*}"}~n~n~|event: response.function_call_arguments.done~ndata: {"type":"response.function_call_arguments.done","sequence_number":19,"output_index":2,"item_id":"fc_r_0","name":"price","arguments":"~{call1 0:}"}~n~n~|event: response.output_item.done~ndata: {"type":"response.output_item.done","sequence_number":20,"output_index":2,"item":{"id":"fc_r_0","status":"completed","call_id":"call_1","type":"function_call","name":"price","arguments":"~{call1 0:}"}}~n~n~|event: response.completed~ndata: {"type":"response.completed","sequence_number":21,"response":{"id":"r","object":"response","created_at":1700000000,"model":"m1","status":"completed","error":null,"incomplete_details":null,"output":[{"id":"rs_r","type":"reasoning","summary":[{"type":"summary_text","text":"~{think 0:}"}],"encrypted_content":null},{"id":"msg_r","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"~{say 0:}","annotations":[]}]},{"id":"fc_r_0","status":"completed","call_id":"call_1","type":"function_call","name":"price","arguments":"~{call1 0:}"}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":7,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens":5,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":12}}}~n~n~|0 1 2 3 4 5 6 7 8 9 10,10,9 10,11,5 10,12,14: 11 12 13 14 15,17,8 15,18,8: 16 17 18'
- started: 2.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/messages
    body:
      model: m2
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: false
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    wire: e2498b1b - ~|{"id":"r","type":"message","role":"assistant","model":"m2","content":[{"type":"thinking","thinking":"~{think 0:}","signature":"tape"},{"type":"text","text":"~{say 0:}"},{"type":"tool_use","id":"call_1","name":"price","input":~{call1 tight}}],"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":7,"output_tokens":5}}~|0
- started: 3.0
  seconds: 0.25
  request:
    url: http://provider.invalid/model/m/invoke-with-response-stream
    body:
      model: m3
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
      anthropic_version: '1'
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: application/vnd.amazon.eventstream}
    wire: '00de5f47 anthropic-bedrock ~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"message_start","message":{"id":"r","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":7,"output_tokens":0}}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"~{think 0:}"}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"tape"}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_stop","index":~*}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"~{say ~*}"}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"call_1","name":"price","input":{}}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"~{call1 ~*}"}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"output_tokens":5}}~|{":event-type":"chunk",":content-type":"application/json",":message-type":"event"}~n{"bytes":""}~{char 0}{"type":"message_stop"}~|0 1 2 3 4,0 5 6,9 6,5 6,14: 4,1 7 8,8 8,8: 4,2 9 10'
- started: 4.0
  seconds: 0.25
  request:
    url: http://provider.invalid/model/m/converse-stream
    body:
      messages:
      - role: user
        content: [{text: Hi}]
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: application/vnd.amazon.eventstream}
    wire: '6d7db16c bedrock-converse ~|{":event-type":"messageStart",":content-type":"application/json",":message-type":"event"}~n{"role":"assistant"}~|{":event-type":"contentBlockDelta",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"~{think 0:}"}}}~|{":event-type":"contentBlockDelta",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":"tape"}}}~|{":event-type":"contentBlockStop",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":~*}~|{":event-type":"contentBlockDelta",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":1,"delta":{"text":"~{say ~*}"}}~|{":event-type":"contentBlockStart",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":2,"start":{"toolUse":{"toolUseId":"call_1","name":"price"}}}~|{":event-type":"contentBlockDelta",":content-type":"application/json",":message-type":"event"}~n{"contentBlockIndex":2,"delta":{"toolUse":{"input":"~{call1 ~*}"}}}~|{":event-type":"messageStop",":content-type":"application/json",":message-type":"event"}~n{"stopReason":"tool_use"}~|{":event-type":"metadata",":content-type":"application/json",":message-type":"event"}~n{"usage":{"inputTokens":7,"outputTokens":5,"totalTokens":12},"metrics":{"latencyMs":0}}~|0 1 2 3,0 4,9 4,5 4,14: 3,1 5 6,8 6,8: 3,2 7 8'
- started: 5.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1beta/models/m:streamGenerateContent?alt=sse
    body:
      model: m5
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
      contents: []
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: text/event-stream}
    wire: 'ad5a1b1f - ~|data: {"candidates":[{"content":{"role":"model","parts":[{"text":"~{think 0:}","thought":true}]},"index":0}],"modelVersion":"m","responseId":"r"}~n~n~|data: {"candidates":[{"content":{"role":"model","parts":[{"text":"~{say ~*}"}]},"index":0}],"modelVersion":"m","responseId":"r"}~n~n~|data: {"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"id":"call_1","name":"price","args":~{call1 tight}}}]},"index":0,"finishReason":"STOP"}],"modelVersion":"m","responseId":"r","usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":5,"totalTokenCount":12}}~n~n~|0 1,9 1,5 1,14: 2'
- started: 6.0
  seconds: 0.25
  request:
    url: http://provider.invalid/api/chat
    body:
      model: m6
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    headers: {content-type: application/x-ndjson}
    wire: 'd29ae008 - ~|{"model":"m6","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"","thinking":"~{think 0:}"},"done":false}~n~|{"model":"m6","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"~{say ~*}"},"done":false}~n~|{"model":"m6","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"","tool_calls":[{"id":"call_1","function":{"name":"price","arguments":~{call1 tight}}}]},"done":false}~n~|{"model":"m6","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":""},"done":true,"done_reason":"stop","prompt_eval_count":7,"eval_count":5}~n~|0 1,9 1,5 1,14: 2 3'
- started: 7.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/messages
    body:
      model: m
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: true
  response:
    say:
    - Café 😀, "two"
    - "  \n"
    - |-
      <b>~1</b>
      	end
    finish: stop
    usage: 9 in (2 cached, 1 newly cached), 4 out (1 reasoning)
    headers: {content-type: text/event-stream}
    wire: 'c3272af7 - ascii 003c~|event: message_start~ndata: {"type":"message_start","message":{"id":"r","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":6,"output_tokens":0,"cache_read_input_tokens":2,"cache_creation_input_tokens":1}}~{pad 3}}~n~n~|event: content_block_start~ndata: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}~{pad 3}}~n~n~|event: content_block_delta~ndata: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"~{say ~*}"}~{pad 3}}~n~n~|event: content_block_stop~ndata: {"type":"content_block_stop","index":0~{pad 3}}~n~n~|event: message_delta~ndata: {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":4,"output_tokens_details":{"thinking_tokens":1}}~{pad 3}}~n~n~|event: message_stop~ndata: {"type":"message_stop"~{pad 3}}~n~n~|0 1 2,16 2,16: 3 4 5'
- started: 8.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1beta/models/m:generateContent
    body:
      model: m
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: false
      contents: []
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    usage: 7 in, 5 out
    wire: 'aac04d35 - ~|{~n  "candidates": [~n    {~n      "content": {~n        "role": "model",~n        "parts": [~n          {~n            "text": "~{think 0:}",~n            "thought": true~n          },~n          {~n            "text": "~{say 0:}"~n          },~n          {~n            "functionCall": {~n              "id": "call_1",~n              "name": "price",~n              "args": ~{call1 @14}~n            }~n          }~n        ]~n      },~n      "index": 0,~n      "finishReason": "STOP"~n    }~n  ],~n  "modelVersion": "m",~n  "responseId": "r",~n  "usageMetadata": {~n    "promptTokenCount": 7,~n    "candidatesTokenCount": 5,~n    "totalTokenCount": 12~n  }~n}~|0'
- started: 9.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - role: user
        content: Hi
      stream: false
      n: 2
  response:
    think: Look it up.
    say: It costs 9.50 euros.
    call:
    - name: price
      args: '{"tea": "sencha"}'
    finish: tool_calls
    alternatives:
    - say: Second.
      finish: length
    usage: 7 in, 5 out
    wire: f241d747 - ~|{"id":"r","object":"chat.completion","created":1700000000,"model":"m","choices":[{"index":0,"message":{"role":"assistant","content":"~{say 0:}","reasoning_content":"~{think 0:}","tool_calls":[{"id":"call_1","type":"function","function":{"name":"price","arguments":"~{call1 0:}"}}]},"logprobs":null,"finish_reason":"tool_calls"},{"index":1,"message":{"role":"assistant","content":"~{2.say 0:}"},"logprobs":null,"finish_reason":"length"}],"usage":{"prompt_tokens":7,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":5,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":12}}~|0
- started: 10.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - {$shared: system}
      - role: user
        content: Question 0
      stream: true
      stream_options: {include_usage: true}
  response:
    say: Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0.
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '92cabf6c - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}~n~n~|data: [DONE]~n~n~|0 1,3 1,3: 2 3 4'
- id: t308ad8cc
  started: 11.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - {$shared: system}
      - role: user
        content: Question 0
      - role: assistant
        content: Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0. Answer 0.
      - role: user
        content: Question 1
      stream: true
      stream_options: {include_usage: true}
  response:
    say: The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer.
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '58679b13 - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}~n~n~|data: [DONE]~n~n~|0 1,3 1,3: 2 3 4'
- id: t833f0ad5
  started: 12.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - {$turn: t308ad8cc}
      - role: assistant
        content: The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer. The second answer.
      - role: user
        content: Question 2
      stream: true
      stream_options: {include_usage: true}
  response:
    say: Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2. Answer 2.
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '66c3beb4 - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}~n~n~|data: [DONE]~n~n~|0 1,3 1,3: 2 3 4'
- id: t833f0ad5-2
  started: 13.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - {$shared: system-2}
      - {$turn: t833f0ad5, from: 1}
      stream: true
      stream_options: {include_usage: true}
  response:
    say: The rest.
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '181de3cb - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}~n~n~|data: [DONE]~n~n~|0 1,3 1,3: 2 3 4'
- started: 14.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/chat/completions
    body:
      model: m
      max_tokens: 9
      messages:
      - {$turn: t833f0ad5-2, items: [0, 3]}
      - role: user
        content: Other
      stream: true
      stream_options: {include_usage: true}
  response:
    say: A part.
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '2e3d3064 - ~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say ~*}"},"finish_reason":null}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: {"id":"r","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}~n~n~|data: [DONE]~n~n~|0 1,3 1,3: 2 3 4'
- started: 15.0
  seconds: 0.25
  request:
    url: http://provider.invalid/v1/embeddings
    body:
      input:
      - A page.
  response:
    status: 200
    stored: embeddings-e447170b7660651b.yaml
shared:
  system-2:
    role: system
    content: A shorter prompt that two requests of this tape hold. A shorter prompt that two requests of this tape hold. Go on.
stored:
  system: system-169380ca7e209edf.yaml
