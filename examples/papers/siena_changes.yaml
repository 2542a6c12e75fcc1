# From our reading of the SIENA paper to its authors' code, one change at a time. τ is that of the
# paper's Table 15, and nothing is searched. The audit has the paper's attacks, and our fgsm.
name: siena-changes
data: sst2
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# The attacks bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - none
  - {kind: siena, name: paper, batch_size: 64}
  - {kind: siena, name: fixed-gate, batch_size: 64, train_gate: false}
  - {kind: siena, name: gate-noise, batch_size: 64, gate_noise: authors}
  - {kind: siena, name: heads, batch_size: 64, head_form: authors}
  - {kind: siena, name: beta, batch_size: 64, beta_rule: authors, beta_every: 1}
  - {kind: siena, name: training, steps: 1000, learning_rate: 3.0e-5, decay: 0.0, clip: 3.0}
  - {kind: siena, name: tau, batch_size: 64, tau_train: 1.0, tau_test: 0.01}
  - {kind: siena, name: authors, preset: authors, steps: 1000}
search: {objective: clean_accuracy, max_queries: 0}
audit: {methods: [siena_paper, fgsm], limit: 200, max_queries: 1500}
