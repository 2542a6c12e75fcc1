# Huang et al. (2019), Table 1: SST at word level. The vectors stand in for the paper's GloVe 300d.
name: table1-sst-word
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: word, channels: 100, width: 5, embedding: explosion.300d}
threat: {table: synonyms_ppdb_small, delta: 3}
training: {steps: 4000, learning_rate: 0.001, decay: 0.6, evaluations: 8}
defenses:
  - {kind: ibp, steps: 12000, batch_size: 40, ramp: 0.5, kappa_end: 0.25, margin: 1.0, train_delta: 2, evaluations: 3}
  - {kind: exact, ramp: 0.3, kappa_end: {choice: [0.1, 0.4, 0.7]}}
  - {kind: augment}
  - {kind: adversarial}
  - {kind: none, keep: clean_accuracy}
search: {trials: 3}
audit: {methods: [hotflip, ibp, exact]}
