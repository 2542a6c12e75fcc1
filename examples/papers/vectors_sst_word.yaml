# Huang et al. (2019), Section 4.6: table1_sst_word.yaml with counter-fitted vectors.
# ibp and exact each have the better of two settings on validation.
name: vectors-sst-word
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: word, channels: 100, width: 5, embedding: explosion.300d, counter_fit: true}
threat: {table: synonyms_ppdb_small, delta: 3}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, evaluations: 8}
defenses:
  - {kind: ibp, ramp: 0.6, kappa_end: 0.4}
  - {kind: exact, ramp: 0.3, kappa_end: 0.1, train_delta: 6, weight_decay: 0.1}
  - {kind: none, keep: clean_accuracy}
audit: {methods: [hotflip, ibp, exact]}
