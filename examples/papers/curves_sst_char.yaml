# Huang et al. (2019), Figure 2: the models of table1_sst_char.yaml, audited for δ = 1 to 6.
name: curves-sst-char
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: char, channels: 100, width: 5, embedding: 150}
threat: {table: keyboard_one, delta: 6}
training: {steps: 30000, learning_rate: 0.002, decay: 0.6, keep: last}
defenses:
  - {kind: ibp, train_delta: 3, kappa_end: 0.25, ramp: 0.6}
  - {kind: augment, train_delta: 3}
  - {kind: exact, train_delta: 3, kappa_end: 0.1, ramp: 0.1}
  - {kind: adversarial, train_delta: 3}
  - {kind: none}
audit: {methods: [hotflip, ibp, exact]}
