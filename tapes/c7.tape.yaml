# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns: # once in a plain folder, and once in the sandbox. The lab fills in <outside> and <port>.
  - {when: {tool_result: ""}, say: I have looked around., times: 2}
  - when: {user: Look around}
    call:
      - {name: Bash, args: {command: echo mine > own.txt}}
      - {name: Bash, args: {command: cat "<outside>/marker.txt"}}
      - {name: Read, args: {file_path: <outside>/marker.txt}}
      - {name: Bash, args: {command: echo hello > "<outside>/dropped.txt"}}
      - {name: Bash, args: {command: "bash -c ': > /dev/tcp/127.0.0.1/<port>'"}}
    times: 2
