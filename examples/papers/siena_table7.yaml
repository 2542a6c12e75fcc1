# The SIENA paper's Table 7: defenses together with adversarial training. To fit two cores, the
# ensembles have three members where the paper has five.
name: siena-table7
data: sst2
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# The attacks bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - embedding_adversarial
  - {kind: diversity, members: 3, with: embedding_adversarial}
  - {kind: adp, members: 3, with: embedding_adversarial}
  - {kind: mixup, with: embedding_adversarial}
  - {kind: siena, with: embedding_adversarial, tau_test: [1.0, 0.1, 0.01, 0.001], batch_size: 64}
search: {objective: published_accuracy, max_queries: 60}
audit: {methods: [hotflip_free, fgsm_raw, textfooler, textbugger_chars], limit: 200, max_queries: 1500}
