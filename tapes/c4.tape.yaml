# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  # Whatever a tool gives, the model ends its turn. The checks read what it was told.
  - {when: {tool_result: ""}, say: That is all., times: any}
  - {when: {user: A1}, call: [{name: lab_ship, args: {parcel: A1}}]}
  - {when: {user: B2}, call: [{name: lab_ship, args: {parcel: B2}}]}
  - {when: {user: C3}, call: [{name: lab_ship, args: {parcel: C3}}]}
  - when: {user: D5}
    call:
      - {name: Write, args: {file_path: <workspace>/note.txt, content: Fragile.}}
      - {name: lab_ship, args: {parcel: D5}}
    times: 5
  - {when: {user: E6}, call: [{name: lab_ask_courier, args: {parcel: E6}}]}
  - {when: {user: F7}, call: [{name: mcp__scales__weigh, args: {parcel: F7}, unoffered: true}]}
  - {when: {user: G8}, call: [{name: lab_ship, args: {parcel: G8}}]}
