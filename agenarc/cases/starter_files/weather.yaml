# Run it: agenarc lab run evals
# See whether it would notice a worse model: agenarc lab run evals --audit
# Replace its tape with a real model's answers: agenarc lab record evals
version: 1
target: {python: "starter_agent:answer"}  # or flow, service or command
tape: weather.tape.yaml
steps:
  - chat: What is the weather in Paris?
    expect:
      reply: {contains: "18"}
      tools: [{name: get_weather, args: {city: Paris}}]
      calls: 2
