version: 1
turns: []
