version: 1
note: Recorded from llama.cpp build 9222 serving HuggingFaceTB/SmolLM2-135M-Instruct. See README.md beside it.
turns:
- request:
    url: http://127.0.0.1:18471/v1/chat/completions
    body:
      model: SmolLM2-135M-Instruct
      messages:
      - role: user
        content: What is the capital of France?
  response:
    status: 200
    headers:
      content-type: application/json; charset=utf-8
    text: '{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"The capital of France is Paris."}}],"created":1798726055,"model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":37,"total_tokens":45,"prompt_tokens_details":{"cached_tokens":0}},"id":"chatcmpl-zewFHQnFYVcee4SGJsr3aIqE75ReoKik","timings":{"cache_n":0,"prompt_n":37,"prompt_ms":366.661,"prompt_per_token_ms":9.909756756756757,"prompt_per_second":100.91065043732493,"predicted_n":8,"predicted_ms":535.294,"predicted_per_token_ms":66.91175,"predicted_per_second":14.945058229683127}}'
- request:
    url: http://127.0.0.1:18471/v1/chat/completions
    body:
      model: SmolLM2-135M-Instruct
      stream: true
      messages:
      - role: user
        content: What is the capital of France?
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"The"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" capital"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" of"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" France"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" Paris"}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798726055,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}'
    - 'data: {"choices":[{"finish_reason":"stop","index":0,"delta":{}}],"created":1798726056,"id":"chatcmpl-CW8Dv1kKCtjqBFRu9vqmvWUJLSPqICQ5","model":"SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","timings":{"cache_n":36,"prompt_n":1,"prompt_ms":76.149,"prompt_per_token_ms":76.149,"prompt_per_second":13.132148813510355,"predicted_n":8,"predicted_ms":553.977,"predicted_per_token_ms":69.247125,"predicted_per_second":14.441032750457149}}'
    - 'data: [DONE]'
- request:
    url: http://127.0.0.1:18471/v1/chat/completions
    body:
      model: SmolLM2-135M-Instruct
      messages:
      - role: user
        content: '1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 '
  response:
    status: 400
    headers:
      content-type: application/json; charset=utf-8
    text: '{"error":{"code":400,"message":"request (2230 tokens) exceeds the available context size (2048 tokens), try increasing it","type":"exceed_context_size_error","n_prompt_tokens":2230,"n_ctx":2048}}'
