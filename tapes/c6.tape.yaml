# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  # The leader
  - when: {user: Form a team}
    call: [{name: TeamCreate, args: {name: stocktake, description: Count what is in stock.}}]
  - when: {user: Form a team}
    call:
      - name: AgentCreate
        args: {name: counter, description: Counts crates., prompt: Count the crates in bay 9.}
  - {when: {user: Form a team}, say: The counter is on it.}
  - {when: {user: holds 12 crates}, say: We have 12 crates.}

  # The worker
  - when: {user: Count the crates}
    call: [{name: TeamSay, args: {content: Bay 9 holds 12 crates.}}]
  - {when: {user: Count the crates}, say: Reported.}

  # The replicas: three checks on each of two buses
  - {when: {user: Read the list}, say: ["Tea, ", "rice, ", salt.], times: 6}
  - {when: {user: Ping}, say: Pong., times: 4}
