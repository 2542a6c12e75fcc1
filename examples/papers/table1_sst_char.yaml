# Huang et al. (2019), Table 1: SST at character level, with the paper's architecture.
name: table1-sst-char
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: char, channels: 100, width: 5, embedding: 150}
threat: {table: keyboard_one, delta: 3}
training: {steps: 30000, learning_rate: 0.002, decay: 0.6, keep: last}
defenses:
  - {kind: ibp, kappa_end: 0.25, ramp: 0.6}
  - {kind: augment}
  - {kind: exact, kappa_end: 0.1, ramp: 0.1}
  - {kind: adversarial}
  - {kind: none}
audit: {methods: [hotflip, ibp, exact]}
