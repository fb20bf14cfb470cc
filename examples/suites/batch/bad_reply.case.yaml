version: 1
title: A review that the model cannot sort costs no other its result
target: {flow: ../../review_batch.agrc}
tape:
  turns:
    - {when: {user: teapot}, say: '{"topic": "teapots", "urgent": false}'}
    - {when: {user: teapot}, say: '{"topic": "crockery", "urgent": false}'}
    - {when: {user: parcel}, say: '{"topic": "delivery", "urgent": true}'}
steps:
  - input: [Nice teapot., My parcel never came.]
    expect:
      json:
        topics: [null, delivery]
        urgent: [My parcel never came.]
        errors: [{index: 0, item: Nice teapot., error: {contains: crockery}}]
