# Huang et al. (2019), Figure 3: GloVe against counter-fitted vectors, for δ = 1 to 6.
name: curves-sst-word
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: word, channels: 100, width: 5, embedding: glove.6B.50d}
threat: {table: synonyms_ppdb_small, delta: 6}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, keep: last}
defenses:
  - {kind: none, name: none-glove}
  - {kind: none, name: none-counterfitted, model: {counter_fit: true}}
  - {kind: ibp, name: ibp-glove, train_delta: 3, ramp: 0.6, kappa_end: 0.4}
  - {kind: ibp, name: ibp-counterfitted, train_delta: 3, ramp: 0.6, kappa_end: 0.4, model: {counter_fit: true}}
audit: {methods: [hotflip, ibp, exact]}
