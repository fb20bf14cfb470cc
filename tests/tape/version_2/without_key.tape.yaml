version: 2
recorded_at: '2027-01-02T07:55:30.917000+00:00'
zone: Etc/UTC
turns:
- started: 0.037
  seconds: 0.0
  request:
    url: https://shop.invalid/people/__redacted.bmedjolkjjkfldco__
  response:
    status: 200
    text: 'null'
- started: 0.048
  seconds: 0.0
  request:
    url: https://provider.invalid/v1/chat/completions
    body:
      model: m
      messages:
      - role: user
        content: Hi
      - role: assistant
        tool_calls:
        - id: c1
          type: function
          function:
            name: login
            arguments: '{}'
      - role: tool
        tool_call_id: c1
        content: '{"note": "to\n__redacted.bmedjolkjjkfldco__", "cc": "__redacted.bmedhahonohnoegc__"}'
      stream: true
  response:
    say: Wrote to __redacted.bmedjolkjjkfldco__
    finish: stop
    headers: {content-type: text/event-stream}
    wire: '12152527 - ~|data: {"id":"","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}~n~n~|data: {"id":"","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"~{say 0:}"},"finish_reason":null}]}~n~n~|data: {"id":"","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":""},"finish_reason":null}]}~n~n~|data: {"id":"","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}~n~n~|data: [DONE]~n~n~|0 1 2 3 4'
