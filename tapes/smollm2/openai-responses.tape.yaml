version: 1
note: Recorded from llama.cpp build 9222 serving HuggingFaceTB/SmolLM2-135M-Instruct. See README.md beside it.
turns:
- request:
    url: http://127.0.0.1:18471/v1/responses
    body:
      model: SmolLM2-135M-Instruct
      input: What is the capital of France?
  response:
    status: 200
    headers:
      content-type: application/json; charset=utf-8
    text: '{"completed_at":1798726204,"created_at":1798726204,"id":"resp_C57AmCIu8nuBDn8o7aRcCWXm0gWOiuGY","model":"SmolLM2-135M-Instruct","object":"response","output":[{"content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"The capital of France is Paris."}],"id":"msg_j5jUQ4TxWdWhe4GPXysAHQDM7CEGO2JC","role":"assistant","status":"completed","type":"message"}],"status":"completed","usage":{"input_tokens":37,"output_tokens":8,"total_tokens":45,"input_tokens_details":{"cached_tokens":36}}}'
- request:
    url: http://127.0.0.1:18471/v1/responses
    body:
      model: SmolLM2-135M-Instruct
      stream: true
      input: What is the capital of France?
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_6dzRHp39XFVcFZ4twnHl82bnjQI5rOAw","object":"response","status":"in_progress"}}
    - |-
      event: response.in_progress
      data: {"type":"response.in_progress","response":{"id":"resp_6dzRHp39XFVcFZ4twnHl82bnjQI5rOAw","object":"response","status":"in_progress"}}
    - |-
      event: response.output_item.added
      data: {"type":"response.output_item.added","item":{"content":[],"id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","role":"assistant","status":"in_progress","type":"message"}}
    - |-
      event: response.content_part.added
      data: {"type":"response.content_part.added","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","part":{"type":"output_text","text":""}}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":"The"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":" capital"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":" of"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":" France"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":" is"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":" Paris"}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","delta":"."}
    - |-
      event: response.output_text.done
      data: {"type":"response.output_text.done","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","text":"The capital of France is Paris."}
    - |-
      event: response.content_part.done
      data: {"type":"response.content_part.done","item_id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","part":{"type":"output_text","annotations":[],"logprobs":[],"text":"The capital of France is Paris."}}
    - |-
      event: response.output_item.done
      data: {"type":"response.output_item.done","item":{"type":"message","status":"completed","id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"The capital of France is Paris."}],"role":"assistant"}}
    - |-
      event: response.completed
      data: {"type":"response.completed","response":{"id":"resp_6dzRHp39XFVcFZ4twnHl82bnjQI5rOAw","object":"response","created_at":1798726205,"status":"completed","model":"SmolLM2-135M-Instruct","output":[{"type":"message","status":"completed","id":"msg_KHnCrfvvBpzPi8lCUFTMOx5xE1p5fr2q","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"The capital of France is Paris."}],"role":"assistant"}],"usage":{"input_tokens":37,"output_tokens":8,"total_tokens":45,"input_tokens_details":{"cached_tokens":36}}}}
- request:
    url: http://127.0.0.1:18471/v1/responses
    body:
      model: SmolLM2-135M-Instruct
      input: '1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 '
  response:
    status: 400
    headers:
      content-type: application/json; charset=utf-8
    text: '{"error":{"code":400,"message":"request (2230 tokens) exceeds the available context size (2048 tokens), try increasing it","type":"exceed_context_size_error","n_prompt_tokens":2230,"n_ctx":2048}}'
