# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  - {when: {user: busy}, error: 429}
  - {when: {user: busy}, error: 500}
  - {when: {user: busy}, say: Not any more.}

  - {when: {user: anyone there, model: tape}, error: 503, times: 4}
  - {when: {user: anyone there, model: spare}, say: The spare model is here.}

  - {when: {user: do I owe}, say: ["You owe ", "1"], cut: true}

  - {when: {user: Fail with 400}, error: 400}
  - {when: {user: Fail with 401}, error: 401}
  - {when: {user: Fail with 403}, error: 403}
  - {when: {user: Fail with 429}, error: 429, times: 4}
  - {when: {user: Fail with 500}, error: 500, times: 4}

  - {when: {user: Keep checking}, call: [{name: TaskList}], times: 2}
  - {when: {tool_result: ""}, say: I ran out of steps., times: any}
  - {when: {user: maximum}, say: I ran out of steps., times: any}

  - {when: {user: The code word is}, say: Noted.}
  - when: {user: continuation summary}
    call:
      - name: generate_structured_output
        args:
          task_overview: Read a manifest.
          current_state: It lists tea.
          important_discoveries: They gave heron as the code word.
          next_steps: Answer.
          context_to_preserve: Nothing else.
  - {when: {user: manifest}, say: It is all tea.}
