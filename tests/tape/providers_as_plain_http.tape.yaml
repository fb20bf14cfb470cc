version: 1
turns:
- request:
    url: http://127.0.0.1:33507/v1/models/gemini-3-pro:generateContent
    body:
      contents:
      - parts:
        - text: Hi
        role: user
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    text: '{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"id":"call_1","name":"refund","args":{"order":7}},"thoughtSignature":"dGFwZQ=="}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"ra9c7592f28354108b41aa885277c0d91","usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"totalTokenCount":7}}'
- id: t2d481361
  request:
    url: http://127.0.0.1:33507/v1/models/gemini-3-pro:generateContent
    body:
      contents:
      - parts:
        - text: Hi
        role: user
      - parts:
        - functionCall:
            id: call_1
            args:
              order: 7
            name: refund
          thoughtSignature: dGFwZQ==
        role: model
      - parts:
        - functionResponse:
            name: refund
            response:
              result: done
        role: user
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    text: '{"candidates":[{"content":{"role":"model","parts":[{"text":"Refunded"}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r901f25e27dd341dbb250b8fe2adc6930","usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,"totalTokenCount":11}}'
- request:
    url: http://127.0.0.1:33507/v1/models/gemini-3-pro:streamGenerateContent?alt=sse
    body:
      contents:
      - parts:
        - text: Hi
        role: user
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"id":"call_1","name":"refund","args":{"order":7}},"thoughtSignature":"dGFwZQ=="}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r8b1d6808244b4d17bf520e4b92a4061c","usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"totalTokenCount":7}}'
- id: t2d481361-1
  request:
    url: http://127.0.0.1:33507/v1/models/gemini-3-pro:streamGenerateContent?alt=sse
    body:
      contents:
      - $turn: t2d481361
        items:
        - 0
        - 3
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"text":"Ref"}]},"index":0}],"modelVersion":"gemini-3-pro","responseId":"r079fc4056df64755a98a485e38fc93fe"}'
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"text":"unded"}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r079fc4056df64755a98a485e38fc93fe","usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,"totalTokenCount":11}}'
- request:
    url: http://127.0.0.1:33507/v1beta1/projects/shop/locations/us-east5/publishers/google/models/gemini-3-pro:generateContent
    body:
      contents:
      - parts:
        - text: Hi
        role: user
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    text: '{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"id":"call_1","name":"refund","args":{"order":7}},"thoughtSignature":"dGFwZQ=="}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r03122b7817344045bf2e71bb83c7b55c","usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"totalTokenCount":7}}'
- id: t2d481361-2
  request:
    url: http://127.0.0.1:33507/v1beta1/projects/shop/locations/us-east5/publishers/google/models/gemini-3-pro:generateContent
    body:
      contents:
      - $turn: t2d481361-1
        items:
        - 0
        - 3
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    text: '{"candidates":[{"content":{"role":"model","parts":[{"text":"Refunded"}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r7b15b842dcb34079ab667bd7caf46079","usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,"totalTokenCount":11}}'
- request:
    url: http://127.0.0.1:33507/v1beta1/projects/shop/locations/us-east5/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse
    body:
      contents:
      - parts:
        - text: Hi
        role: user
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"id":"call_1","name":"refund","args":{"order":7}},"thoughtSignature":"dGFwZQ=="}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"r9ddead2a82144d3cb75d7ba3bfd9e5b1","usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"totalTokenCount":7}}'
- request:
    url: http://127.0.0.1:33507/v1beta1/projects/shop/locations/us-east5/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse
    body:
      contents:
      - $turn: t2d481361-2
        items:
        - 0
        - 3
      systemInstruction:
        parts:
        - text: Be kind
        role: user
      tools:
        $shared: tools-b53a1404b845
      generationConfig: {}
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"text":"Ref"}]},"index":0}],"modelVersion":"gemini-3-pro","responseId":"raba282ba4e244cc79f9d7989cab486c5"}'
    - 'data: {"candidates":[{"content":{"role":"model","parts":[{"text":"unded"}]},"index":0,"finishReason":"STOP"}],"modelVersion":"gemini-3-pro","responseId":"raba282ba4e244cc79f9d7989cab486c5","usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,"totalTokenCount":11}}'
- request:
    url: http://127.0.0.1:33507/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.m-v1%3A0/converse
    body:
      messages:
      - role: user
        content:
        - text: Hi
      system:
      - text: Be kind
      toolConfig:
        $shared: toolConfig-006d4a911242
  response:
    status: 200
    text: '{"output":{"message":{"role":"assistant","content":[{"toolUse":{"toolUseId":"call_1","name":"refund","input":{"order":7}}}]}},"stopReason":"tool_use","usage":{"inputTokens":5,"outputTokens":2,"totalTokens":7},"metrics":{"latencyMs":0}}'
- id: ta0096dc1
  request:
    url: http://127.0.0.1:33507/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.m-v1%3A0/converse
    body:
      messages:
      - role: user
        content:
        - text: Hi
      - role: assistant
        content:
        - toolUse:
            toolUseId: call_1
            name: refund
            input:
              order: 7
      - role: user
        content:
        - toolResult:
            toolUseId: call_1
            content:
            - text: done
      system:
      - text: Be kind
      toolConfig:
        $shared: toolConfig-006d4a911242
  response:
    status: 200
    text: '{"output":{"message":{"role":"assistant","content":[{"text":"Refunded"}]}},"stopReason":"end_turn","usage":{"inputTokens":9,"outputTokens":2,"totalTokens":11},"metrics":{"latencyMs":0}}'
- request:
    url: http://127.0.0.1:33507/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.m-v1%3A0/converse-stream
    body:
      messages:
      - role: user
        content:
        - text: Hi
      system:
      - text: Be kind
      toolConfig:
        $shared: toolConfig-006d4a911242
  response:
    status: 200
    headers:
      content-type: application/vnd.amazon.eventstream
    base64: AAAAdgAAAFKW1freCzpldmVudC10eXBlBwAMbWVzc2FnZVN0YXJ0DTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsicm9sZSI6ImFzc2lzdGFudCJ9b6jFmQAAALkAAABXjfpxWws6ZXZlbnQtdHlwZQcAEWNvbnRlbnRCbG9ja1N0YXJ0DTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiY29udGVudEJsb2NrSW5kZXgiOjAsInN0YXJ0Ijp7InRvb2xVc2UiOnsidG9vbFVzZUlkIjoiY2FsbF8xIiwibmFtZSI6InJlZnVuZCJ9fX1lcwEqAAAApgAAAFdvSnEICzpldmVudC10eXBlBwARY29udGVudEJsb2NrRGVsdGENOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJjb250ZW50QmxvY2tJbmRleCI6MCwiZGVsdGEiOnsidG9vbFVzZSI6eyJpbnB1dCI6IntcIm9yZGUifX19MEieewAAAKYAAABXb0pxCAs6ZXZlbnQtdHlwZQcAEWNvbnRlbnRCbG9ja0RlbHRhDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiY29udGVudEJsb2NrSW5kZXgiOjAsImRlbHRhIjp7InRvb2xVc2UiOnsiaW5wdXQiOiJyXCI6IDd9In19fTgDA9gAAAB9AAAAVuZoD9YLOmV2ZW50LXR5cGUHABBjb250ZW50QmxvY2tTdG9wDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiY29udGVudEJsb2NrSW5kZXgiOjB9sy5NNAAAAHoAAABRyixGZQs6ZXZlbnQtdHlwZQcAC21lc3NhZ2VTdG9wDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsic3RvcFJlYXNvbiI6InRvb2xfdXNlIn2dyymBAAAAtAAAAE4RAR0qCzpldmVudC10eXBlBwAIbWV0YWRhdGENOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJ1c2FnZSI6eyJpbnB1dFRva2VucyI6NSwib3V0cHV0VG9rZW5zIjoyLCJ0b3RhbFRva2VucyI6N30sIm1ldHJpY3MiOnsibGF0ZW5jeU1zIjowfX0Q+65W
- request:
    url: http://127.0.0.1:33507/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.m-v1%3A0/converse-stream
    body:
      messages:
      - $turn: ta0096dc1
        items:
        - 0
        - 3
      system:
      - text: Be kind
      toolConfig:
        $shared: toolConfig-006d4a911242
  response:
    status: 200
    headers:
      content-type: application/vnd.amazon.eventstream
    base64: AAAAdgAAAFKW1freCzpldmVudC10eXBlBwAMbWVzc2FnZVN0YXJ0DTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsicm9sZSI6ImFzc2lzdGFudCJ9b6jFmQAAAJUAAABXicuzXgs6ZXZlbnQtdHlwZQcAEWNvbnRlbnRCbG9ja0RlbHRhDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiY29udGVudEJsb2NrSW5kZXgiOjAsImRlbHRhIjp7InRleHQiOiJSZWYifX2p42bvAAAAlwAAAFfzC+A+CzpldmVudC10eXBlBwARY29udGVudEJsb2NrRGVsdGENOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJjb250ZW50QmxvY2tJbmRleCI6MCwiZGVsdGEiOnsidGV4dCI6InVuZGVkIn19Te9NegAAAH0AAABW5mgP1gs6ZXZlbnQtdHlwZQcAEGNvbnRlbnRCbG9ja1N0b3ANOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJjb250ZW50QmxvY2tJbmRleCI6MH2zLk00AAAAegAAAFHKLEZlCzpldmVudC10eXBlBwALbWVzc2FnZVN0b3ANOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJzdG9wUmVhc29uIjoiZW5kX3R1cm4ifV+/CfwAAAC1AAAATixhNJoLOmV2ZW50LXR5cGUHAAhtZXRhZGF0YQ06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7InVzYWdlIjp7ImlucHV0VG9rZW5zIjo5LCJvdXRwdXRUb2tlbnMiOjIsInRvdGFsVG9rZW5zIjoxMX0sIm1ldHJpY3MiOnsibGF0ZW5jeU1zIjowfX2KyPNt
- request:
    url: http://127.0.0.1:33507/model/us.anthropic.m-v1:0/invoke
    body:
      max_tokens: 40
      messages:
      - role: user
        content: Hi
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    text: '{"id":"r23a6538947fe4a1e9f34d5b9f7be3643","type":"message","role":"assistant","model":"us.anthropic.m-v1:0","content":[{"type":"tool_use","id":"call_1","name":"refund","input":{"order":7}}],"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":5,"output_tokens":2}}'
- id: t05d2130a
  request:
    url: http://127.0.0.1:33507/model/us.anthropic.m-v1:0/invoke
    body:
      max_tokens: 40
      messages:
      - role: user
        content: Hi
      - role: assistant
        content:
        - id: call_1
          input:
            order: 7
          name: refund
          type: tool_use
      - role: user
        content:
        - type: tool_result
          tool_use_id: call_1
          content: done
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    text: '{"id":"rdf8f31b4492442cc8f7d04ceb95cf2bd","type":"message","role":"assistant","model":"us.anthropic.m-v1:0","content":[{"type":"text","text":"Refunded"}],"stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":9,"output_tokens":2}}'
- request:
    url: http://127.0.0.1:33507/model/us.anthropic.m-v1:0/invoke-with-response-stream
    body:
      max_tokens: 40
      messages:
      - role: user
        content: Hi
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    headers:
      content-type: application/vnd.amazon.eventstream
    base64: AAABqwAAAEtIhzpTCzpldmVudC10eXBlBwAFY2h1bmsNOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJieXRlcyI6ImV5SjBlWEJsSWpvaWJXVnpjMkZuWlY5emRHRnlkQ0lzSW0xbGMzTmhaMlVpT25zaWFXUWlPaUp5WTJGaU56WTFNalEzWW1Vd05ESmpOamxsTUdVME9EUTJaV00yTTJZNVpETWlMQ0owZVhCbElqb2liV1Z6YzJGblpTSXNJbkp2YkdVaU9pSmhjM05wYzNSaGJuUWlMQ0p0YjJSbGJDSTZJblZ6TG1GdWRHaHliM0JwWXk1dExYWXhPakFpTENKamIyNTBaVzUwSWpwYlhTd2ljM1J2Y0Y5eVpXRnpiMjRpT201MWJHd3NJbk4wYjNCZmMyVnhkV1Z1WTJVaU9tNTFiR3dzSW5WellXZGxJanA3SW1sdWNIVjBYM1J2YTJWdWN5STZOU3dpYjNWMGNIVjBYM1J2YTJWdWN5STZNSDE5ZlE9PSJ9hKPVNgAAAQMAAABLCNDuBAs6ZXZlbnQtdHlwZQcABWNodW5rDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiYnl0ZXMiOiJleUowZVhCbElqb2lZMjl1ZEdWdWRGOWliRzlqYTE5emRHRnlkQ0lzSW1sdVpHVjRJam93TENKamIyNTBaVzUwWDJKc2IyTnJJanA3SW5SNWNHVWlPaUowYjI5c1gzVnpaU0lzSW1sa0lqb2lZMkZzYkY4eElpd2libUZ0WlNJNkluSmxablZ1WkNJc0ltbHVjSFYwSWpwN2ZYMTkifZvdywIAAADvAAAASy6oF38LOmV2ZW50LXR5cGUHAAVjaHVuaw06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7ImJ5dGVzIjoiZXlKMGVYQmxJam9pWTI5dWRHVnVkRjlpYkc5amExOWtaV3gwWVNJc0ltbHVaR1Y0SWpvd0xDSmtaV3gwWVNJNmV5SjBlWEJsSWpvaWFXNXdkWFJmYW5OdmJsOWtaV3gwWVNJc0luQmhjblJwWVd4ZmFuTnZiaUk2SW50Y0ltOXlaR1VpZlgwPSJ9A+lUvQAAAO8AAABLLqgXfws6ZXZlbnQtdHlwZQcABWNodW5rDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiYnl0ZXMiOiJleUowZVhCbElqb2lZMjl1ZEdWdWRGOWliRzlqYTE5a1pXeDBZU0lzSW1sdVpHVjRJam93TENKa1pXeDBZU0k2ZXlKMGVYQmxJam9pYVc1d2RYUmZhbk52Ymw5a1pXeDBZU0lzSW5CaGNuUnBZV3hmYW5OdmJpSTZJbkpjSWpvZ04zMGlmWDA9In2bx+wYAAAAmwAAAEsi+lFwCzpldmVudC10eXBlBwAFY2h1bmsNOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJieXRlcyI6ImV5SjBlWEJsSWpvaVkyOXVkR1Z1ZEY5aWJHOWphMTl6ZEc5d0lpd2lhVzVrWlhnaU9qQjkifcBWfr4AAAD3AAAAS344yzwLOmV2ZW50LXR5cGUHAAVjaHVuaw06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7ImJ5dGVzIjoiZXlKMGVYQmxJam9pYldWemMyRm5aVjlrWld4MFlTSXNJbVJsYkhSaElqcDdJbk4wYjNCZmNtVmhjMjl1SWpvaWRHOXZiRjkxYzJVaUxDSnpkRzl3WDNObGNYVmxibU5sSWpwdWRXeHNmU3dpZFhOaFoyVWlPbnNpYjNWMGNIVjBYM1J2YTJWdWN5STZNbjE5In1Dk1b3AAAAhwAAAEuH6ivzCzpldmVudC10eXBlBwAFY2h1bmsNOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJieXRlcyI6ImV5SjBlWEJsSWpvaWJXVnpjMkZuWlY5emRHOXdJbjA9In26SKsi
- id: t05d2130a-1
  request:
    url: http://127.0.0.1:33507/model/us.anthropic.m-v1:0/invoke-with-response-stream
    body:
      max_tokens: 40
      messages:
      - $turn: t05d2130a
        items:
        - 0
        - 3
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    headers:
      content-type: application/vnd.amazon.eventstream
    base64: AAABqwAAAEtIhzpTCzpldmVudC10eXBlBwAFY2h1bmsNOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJieXRlcyI6ImV5SjBlWEJsSWpvaWJXVnpjMkZuWlY5emRHRnlkQ0lzSW0xbGMzTmhaMlVpT25zaWFXUWlPaUp5Wm1WalkySm1ZbVJpTUdWbE5EZ3dPR0kzTkdFelltSTJPVE15TURCaU5UTWlMQ0owZVhCbElqb2liV1Z6YzJGblpTSXNJbkp2YkdVaU9pSmhjM05wYzNSaGJuUWlMQ0p0YjJSbGJDSTZJblZ6TG1GdWRHaHliM0JwWXk1dExYWXhPakFpTENKamIyNTBaVzUwSWpwYlhTd2ljM1J2Y0Y5eVpXRnpiMjRpT201MWJHd3NJbk4wYjNCZmMyVnhkV1Z1WTJVaU9tNTFiR3dzSW5WellXZGxJanA3SW1sdWNIVjBYM1J2YTJWdWN5STZPU3dpYjNWMGNIVjBYM1J2YTJWdWN5STZNSDE5ZlE9PSJ9YvbUxQAAANcAAABLv/nkOAs6ZXZlbnQtdHlwZQcABWNodW5rDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiYnl0ZXMiOiJleUowZVhCbElqb2lZMjl1ZEdWdWRGOWliRzlqYTE5emRHRnlkQ0lzSW1sdVpHVjRJam93TENKamIyNTBaVzUwWDJKc2IyTnJJanA3SW5SNWNHVWlPaUowWlhoMElpd2lkR1Y0ZENJNklpSjlmUT09In3Nv2YdAAAA1wAAAEu/+eQ4CzpldmVudC10eXBlBwAFY2h1bmsNOmNvbnRlbnQtdHlwZQcAEGFwcGxpY2F0aW9uL2pzb24NOm1lc3NhZ2UtdHlwZQcABWV2ZW50eyJieXRlcyI6ImV5SjBlWEJsSWpvaVkyOXVkR1Z1ZEY5aWJHOWphMTlrWld4MFlTSXNJbWx1WkdWNElqb3dMQ0prWld4MFlTSTZleUowZVhCbElqb2lkR1Y0ZEY5a1pXeDBZU0lzSW5SbGVIUWlPaUpTWldZaWZYMD0ifeSzRcoAAADbAAAAS3oJCTkLOmV2ZW50LXR5cGUHAAVjaHVuaw06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7ImJ5dGVzIjoiZXlKMGVYQmxJam9pWTI5dWRHVnVkRjlpYkc5amExOWtaV3gwWVNJc0ltbHVaR1Y0SWpvd0xDSmtaV3gwWVNJNmV5SjBlWEJsSWpvaWRHVjRkRjlrWld4MFlTSXNJblJsZUhRaU9pSjFibVJsWkNKOWZRPT0ifVAaLxsAAACbAAAASyL6UXALOmV2ZW50LXR5cGUHAAVjaHVuaw06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7ImJ5dGVzIjoiZXlKMGVYQmxJam9pWTI5dWRHVnVkRjlpYkc5amExOXpkRzl3SWl3aWFXNWtaWGdpT2pCOSJ9wFZ+vgAAAPcAAABLfjjLPAs6ZXZlbnQtdHlwZQcABWNodW5rDTpjb250ZW50LXR5cGUHABBhcHBsaWNhdGlvbi9qc29uDTptZXNzYWdlLXR5cGUHAAVldmVudHsiYnl0ZXMiOiJleUowZVhCbElqb2liV1Z6YzJGblpWOWtaV3gwWVNJc0ltUmxiSFJoSWpwN0luTjBiM0JmY21WaGMyOXVJam9pWlc1a1gzUjFjbTRpTENKemRHOXdYM05sY1hWbGJtTmxJanB1ZFd4c2ZTd2lkWE5oWjJVaU9uc2liM1YwY0hWMFgzUnZhMlZ1Y3lJNk1uMTkifVNZNn8AAACHAAAAS4fqK/MLOmV2ZW50LXR5cGUHAAVjaHVuaw06Y29udGVudC10eXBlBwAQYXBwbGljYXRpb24vanNvbg06bWVzc2FnZS10eXBlBwAFZXZlbnR7ImJ5dGVzIjoiZXlKMGVYQmxJam9pYldWemMyRm5aVjl6ZEc5d0luMD0ifbpIqyI=
- request:
    url: http://127.0.0.1:33507/projects/shop/locations/us-east5/publishers/anthropic/models/m@20250101:rawPredict
    body:
      max_tokens: 40
      messages:
      - role: user
        content: Hi
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    text: '{"id":"r5b702585b6c140adab4a8806b6a45119","type":"message","role":"assistant","model":"m@20250101","content":[{"type":"tool_use","id":"call_1","name":"refund","input":{"order":7}}],"stop_reason":"tool_use","stop_sequence":null,"usage":{"input_tokens":5,"output_tokens":2}}'
- id: t05d2130a-2
  request:
    url: http://127.0.0.1:33507/projects/shop/locations/us-east5/publishers/anthropic/models/m@20250101:rawPredict
    body:
      max_tokens: 40
      messages:
      - $turn: t05d2130a-1
        items:
        - 0
        - 3
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      anthropic_version: '2026-10-21'
  response:
    status: 200
    text: '{"id":"r7a99638a31344156acff1f5e9543d171","type":"message","role":"assistant","model":"m@20250101","content":[{"type":"text","text":"Refunded"}],"stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":9,"output_tokens":2}}'
- request:
    url: http://127.0.0.1:33507/projects/shop/locations/us-east5/publishers/anthropic/models/m@20250101:streamRawPredict
    body:
      max_tokens: 40
      messages:
      - role: user
        content: Hi
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      stream: true
      anthropic_version: '2026-10-21'
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: message_start
      data: {"type":"message_start","message":{"id":"r37ee8a7fe6564117882f2efd8c04ef77","type":"message","role":"assistant","model":"m@20250101","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":5,"output_tokens":0}}}
    - |-
      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"call_1","name":"refund","input":{}}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"orde"}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"r\": 7}"}}
    - |-
      event: content_block_stop
      data: {"type":"content_block_stop","index":0}
    - |-
      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"output_tokens":2}}
    - |-
      event: message_stop
      data: {"type":"message_stop"}
- request:
    url: http://127.0.0.1:33507/projects/shop/locations/us-east5/publishers/anthropic/models/m@20250101:streamRawPredict
    body:
      max_tokens: 40
      messages:
      - $turn: t05d2130a-2
        items:
        - 0
        - 3
      system: Be kind
      tools:
      - name: refund
        input_schema:
          type: object
          properties:
            order:
              type: integer
      stream: true
      anthropic_version: '2026-10-21'
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event: message_start
      data: {"type":"message_start","message":{"id":"refcf2276692f400ab6188f118d5fa87f","type":"message","role":"assistant","model":"m@20250101","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":9,"output_tokens":0}}}
    - |-
      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Ref"}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"unded"}}
    - |-
      event: content_block_stop
      data: {"type":"content_block_stop","index":0}
    - |-
      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":2}}
    - |-
      event: message_stop
      data: {"type":"message_stop"}
- request:
    url: http://127.0.0.1:33507/api/chat
    body:
      model: m-1
      stream: false
      messages:
      - role: system
        content: Be kind
      - role: user
        content: Hi
      tools:
        $shared: tools-86be2e036d55
  response:
    status: 200
    text: '{"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"","tool_calls":[{"id":"call_1","function":{"name":"refund","arguments":{"order":7}}}]},"done":true,"done_reason":"stop","prompt_eval_count":5,"eval_count":2}'
- id: t90f4700a
  request:
    url: http://127.0.0.1:33507/api/chat
    body:
      model: m-1
      stream: false
      messages:
      - role: system
        content: Be kind
      - role: user
        content: Hi
      - role: assistant
        tool_calls:
        - function:
            name: refund
            arguments:
              order: 7
      - role: tool
        content: done
      tools: []
  response:
    status: 200
    text: '{"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"Refunded"},"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":2}'
- request:
    url: http://127.0.0.1:33507/api/chat
    body:
      model: m-1
      stream: true
      messages:
      - role: system
        content: Be kind
      - role: user
        content: Hi
      tools:
        $shared: tools-86be2e036d55
  response:
    status: 200
    headers:
      content-type: application/x-ndjson
    text: |
      {"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"","tool_calls":[{"id":"call_1","function":{"name":"refund","arguments":{"order":7}}}]},"done":false}
      {"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":""},"done":true,"done_reason":"stop","prompt_eval_count":5,"eval_count":2}
- request:
    url: http://127.0.0.1:33507/api/chat
    body:
      model: m-1
      stream: true
      messages:
      - $turn: t90f4700a
        items:
        - 0
        - 4
      tools: []
  response:
    status: 200
    headers:
      content-type: application/x-ndjson
    text: |
      {"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"Ref"},"done":false}
      {"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":"unded"},"done":false}
      {"model":"m-1","created_at":"2023-11-14T22:13:20Z","message":{"role":"assistant","content":""},"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":2}
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        incremental_output: false
        tools:
        - type: function
          function:
            name: refund
            parameters:
              type: object
              properties:
                order:
                  type: integer
      input:
        messages:
        - role: system
          content: Be kind
        - role: user
          content: Hi
  response:
    status: 200
    text: '{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"","tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"refund","arguments":"{\"order\": 7}"}}]},"finish_reason":"tool_calls"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"r1385a94346fd488abc3a1d79fb70ab4e"}'
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        incremental_output: false
        tools: []
      input:
        $shared: input-aa8d8b15d19c
  response:
    status: 200
    text: '{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Refunded"},"finish_reason":"stop"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"r1eb85f11b32c4d3487f25fe7ccb9aefa"}'
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        incremental_output: true
        tools:
        - type: function
          function:
            name: refund
            parameters:
              type: object
              properties:
                order:
                  type: integer
      input:
        messages:
        - role: system
          content: Be kind
        - role: user
          content: Hi
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"","tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"refund","arguments":"{\"orde"}}]},"finish_reason":"null"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"r108d9b1ff6204bfcaf423d80a78c1b2a"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"","tool_calls":[{"index":0,"id":"","type":"function","function":{"arguments":"r\": 7}"}}]},"finish_reason":"null"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"r108d9b1ff6204bfcaf423d80a78c1b2a"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":""},"finish_reason":"tool_calls"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"r108d9b1ff6204bfcaf423d80a78c1b2a"}
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        incremental_output: true
        tools: []
      input:
        $shared: input-aa8d8b15d19c
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Ref"},"finish_reason":"null"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"ra169e967570d43d2b7d49d9a3a3dfff1"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"unded"},"finish_reason":"null"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"ra169e967570d43d2b7d49d9a3a3dfff1"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":""},"finish_reason":"stop"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"ra169e967570d43d2b7d49d9a3a3dfff1"}
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        $shared: parameters-05d60206b1cb
      input:
        messages:
        - role: system
          content: Be kind
        - role: user
          content: Hi
  response:
    status: 200
    text: '{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"","tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"refund","arguments":"{\"order\": 7}"}}]},"finish_reason":"tool_calls"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"ra2c6eab15c66484d9026095d40283489"}'
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        tools: []
      input:
        $shared: input-aa8d8b15d19c
  response:
    status: 200
    text: '{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Refunded"},"finish_reason":"stop"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"rcd64034caece4c4fa42308d01fb7742f"}'
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        $shared: parameters-05d60206b1cb
      input:
        messages:
        - role: system
          content: Be kind
        - role: user
          content: Hi
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"","tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"refund","arguments":"{\"order\": 7}"}}]},"finish_reason":"tool_calls"}]},"usage":{"input_tokens":5,"output_tokens":2,"total_tokens":7},"request_id":"r90d873b1c6714e1e93c710e0bdd73d39"}
- request:
    url: http://127.0.0.1:33507/api/v1/services/aigc/text-generation/generation
    body:
      model: qwen-plus
      parameters:
        result_format: message
        tools: []
      input:
        $shared: input-aa8d8b15d19c
  response:
    status: 200
    headers:
      content-type: text/event-stream
    events:
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Ref"},"finish_reason":"null"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"r6e1eeb3fced945c19efd00d0793e4530"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Refunded"},"finish_reason":"null"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"r6e1eeb3fced945c19efd00d0793e4530"}
    - |-
      event:result
      :HTTP_STATUS/200
      data:{"output":{"choices":[{"index":0,"message":{"role":"assistant","content":"Refunded"},"finish_reason":"stop"}]},"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11},"request_id":"r6e1eeb3fced945c19efd00d0793e4530"}
shared:
  tools-b53a1404b845:
  - functionDeclarations:
    - name: refund
      parameters_json_schema:
        type: object
        properties:
          order:
            type: integer
  toolConfig-006d4a911242:
    tools:
    - toolSpec:
        name: refund
        inputSchema:
          json:
            type: object
            properties:
              order:
                type: integer
  tools-86be2e036d55:
  - type: function
    function:
      name: refund
      parameters:
        type: object
        properties:
          order:
            type: integer
  input-aa8d8b15d19c:
    messages:
    - role: system
      content: Be kind
    - role: user
      content: Hi
    - role: assistant
      content: ''
      tool_calls:
      - index: 0
        id: call_1
        type: function
        function:
          name: refund
          arguments: '{"order": 7}'
    - role: tool
      tool_call_id: call_1
      content: done
  parameters-05d60206b1cb:
    result_format: message
    tools:
    - type: function
      function:
        name: refund
        parameters:
          type: object
          properties:
            order:
              type: integer
