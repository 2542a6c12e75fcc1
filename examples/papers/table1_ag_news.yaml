# Huang et al. (2019), Table 1: AG News at character level, with the paper's architecture.
name: table1-ag-news
data: ag_news
model: {kind: conv, level: char, channels: 100, width: 10, embedding: 150, hidden: [100, 100]}
threat: {table: keyboard_one, delta: 2}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, evaluations: 1}
defenses:
  - {kind: ibp, warmup: 0.1, ramp: 0.6, kappa_end: {choice: [0.4, 0.8]}}
  - {kind: exact, ramp: 0.1, kappa_end: 0.05, train_delta: {choice: [2, 3]}}
  - {kind: augment}
  - {kind: adversarial}
  - {kind: none}
search: {trials: 2}
audit: {methods: [hotflip, ibp, incremental]}
