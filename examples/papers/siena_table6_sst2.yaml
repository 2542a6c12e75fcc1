# The SIENA paper's Table 6 for textCNN on SST-2, in the paper's attack settings.
name: siena-table6-sst2
data: sst2
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# The attacks bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - none
  - ensemble
  - diversity
  - adp
  - mixup
  - embedding_adversarial
  - {kind: scrnn, steps: 600}
  - {kind: siena, tau_test: [1.0, 0.1, 0.01, 0.001], batch_size: 64}
search: {objective: published_accuracy, max_queries: 60}
audit: {methods: [siena_paper], limit: 200, max_queries: 1500}
