version: 1
target: {pipeline: ["prices:ask", "prices:sign"]}
tape:
  turns:
    - call: [{name: price, args: {item: tea}}]
    - {when: {tool_result: "4"}, say: Tea is 4 euros.}
steps:
  - chat: How much is tea?
    expect:
      reply: Tea is 4 euros. Enjoy!
      tools: [{name: price, args: {item: tea}, result: "4"}]
      words: {at_most: 5}
