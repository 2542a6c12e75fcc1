# SST at word level with a free choice of defense: the model of table1_sst_word.yaml behind an encoder.
name: best-sst-word
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: word, channels: 100, width: 5, embedding: explosion.300d, counter_fit: true}
threat: {table: synonyms_ppdb_small, delta: 3}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, evaluations: 4}
defenses:
  - {kind: robust_encoding, fine_tune: {choice: [0, 1000]}, samples: 1, learning_rate: 0.0005, evaluations: 1}
