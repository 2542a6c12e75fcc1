# AG News at δ=2 with a free choice among small models: a character model with exact training,
# against a word model behind an encoder. `training` is that of the encoder's base.
name: best-ag-news
data: ag_news
model: {kind: conv}
threat: {table: keyboard_one, delta: 2}
training: {steps: 1500, learning_rate: 0.003, decay: 0.6, evaluations: 3, weight_decay: 0.05}
defenses:
  - kind: exact
    model: {channels: 256, width: 7, embedding: 64}
    steps: 3000
    learning_rate: 0.006
    ramp: 0.1
    kappa_end: 0.1
    train_delta: 4
    evaluations: 1
  - kind: robust_encoding
    model: {level: word, width: 1, channels: 128, embedding: 64, max_vocabulary: 30000}
    unknown: {choice: [drop, keep]}
