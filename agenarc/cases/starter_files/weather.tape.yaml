version: 1
turns:
  - when: {user: Paris}
    call: [{name: get_weather, args: {city: Paris}}]
  - when: {tool_result: 18 °C}
    say: It is 18 °C in Paris.
