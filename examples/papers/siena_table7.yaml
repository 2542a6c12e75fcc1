# The SIENA paper's Table 7: defenses together with adversarial training.
name: siena-table7
data: [mr, sst2]
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# TextFooler, TextBugger and the others bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - embedding_adversarial
  - {kind: diversity, with: embedding_adversarial}
  - {kind: adp, with: embedding_adversarial}
  - {kind: mixup, with: embedding_adversarial}
  - {kind: siena, with: embedding_adversarial, search: paper, batch_size: 64}
search: {objective: published_accuracy}
audit: {methods: [hotflip_free, fgsm, textfooler, textbugger], limit: 500}
