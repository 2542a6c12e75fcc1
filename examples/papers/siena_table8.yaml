# The SIENA paper's Table 8: without the multi-expert module, and without the stochastic one.
name: siena-table8
data: [clickbait, mr]
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# The attacks bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - none
  - {kind: siena, name: without-me, multi_expert: false, tau_test: [1.0, 0.1, 0.01, 0.001], batch_size: 64}
  - {kind: siena, name: without-se, stochastic: false, batch_size: 64}
  - {kind: siena, tau_test: [1.0, 0.1, 0.01, 0.001], batch_size: 64}
search: {objective: published_accuracy, max_queries: 60}
audit: {methods: [hotflip_free, fgsm_raw, textfooler, textbugger_chars], limit: 200, max_queries: 1500}
