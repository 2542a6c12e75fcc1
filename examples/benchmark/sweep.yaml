# Every defense that a transformer can take, on DistilBERT and SST-2, against typos and synonyms
# together. Each gets two trials. These budgets fit two cores: with a GPU, train for 1,000 steps,
# drop frozen_layers and the limits, and add {kind: freelb, name: freelb-plus, search: plus}.
name: benchmark
data: {source: sst2, train_limit: 1000}
model:
  kind: transformer
  from: distilbert/distilbert-base-uncased-finetuned-sst-2-english
  frozen_layers: 4
threat: {table: [keyboard_one, synonyms_ppdb_small], delta: 1}
training: {steps: 6, batch_size: 16, learning_rate: 5.0e-5, evaluations: 1, validation_limit: 10}
defenses:
  - {kind: none, learning_rate: {choice: [1.0e-5, 5.0e-5]}}
  - {kind: augment, kappa: {choice: [0.2, 0.5]}}
  - {kind: adversarial, kappa: {choice: [0.2, 0.5]}}
  - {kind: embedding_adversarial, epsilon: {choice: [2.0, 6.0]}}
  - {kind: freelb, ascent_steps: 3, step_size: {choice: [0.03, 0.1]}}
  - {kind: mixup, alpha: {choice: [0.4, 1.0]}}
  - {kind: ensemble, members: 2, learning_rate: {choice: [5.0e-5, 2.0e-4]}}
  - {kind: diversity, members: 2, learning_rate: {choice: [5.0e-5, 2.0e-4]}}
  - {kind: adp, members: 2, learning_rate: {choice: [5.0e-5, 2.0e-4]}}
  - {kind: siena, steps: 300, batch_size: 64, beta_every: 120, tau_train: {choice: [0.1, 1.0]}}
  - {kind: scrnn, steps: 100, batch_size: 32, noise: {choice: [0.2, 0.4]}}
  - {kind: robust_encoding, unknown: {choice: [drop, keep]}}
  - {kind: deletion_smoothing, votes: 5, rate: {choice: [0.6, 0.7]}}
  - {kind: mask_smoothing, votes: 5, rate: {choice: [0.6, 0.7]}}
search: {trials: 2, objective: attacked_accuracy, max_queries: 8}
# run.py audits the winners under each threat alone.
audit: {methods: [greedy], limit: 2, max_queries: 8, draws: 16}
