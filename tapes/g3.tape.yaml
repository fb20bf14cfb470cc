# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns: # the checks count the calls
  - {when: {user: Refuse this}, error: 400}
  - {when: {user: The box was}, say: We are sorry., times: any}
  - {when: {user: We are sorry}, say: Posted., times: any}
