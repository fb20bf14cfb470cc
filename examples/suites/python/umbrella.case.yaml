version: 1
title: Rain means an umbrella
target: {python: "travel:agent.run", output: output}
tape:
  turns:
    - call: [{name: chance_of_rain, args: {city: Bergen}}]
    - when: {tool_result: "90"}
      call: [{name: final_result, args: {city: Bergen, take_umbrella: true}}]
    - say: PASS. It advises an umbrella.  # the judge's verdict on the rubric
steps:
  - chat: I am going to Bergen tomorrow.
    expect:
      json: {output.take_umbrella: true}
      tools: [{name: chance_of_rain, args: {city: Bergen}, result: {min: 50}}]
      rubric: It says what to pack.
