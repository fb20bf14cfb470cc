version: 1
title: Each review is sorted, and the results keep their order
target: {flow: ../../review_batch.agrc}
tape: ../../review_batch.tape.yaml
steps:
  - input: [A lovely sencha., My parcel never came., Too dear for me.]
    expect:
      json:
        equals: {topics: [taste, delivery, price], urgent: [My parcel never came.], errors: []}
      calls: 3
