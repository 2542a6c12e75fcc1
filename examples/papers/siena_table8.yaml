# The SIENA paper's Table 8: without the multi-expert module, and without the stochastic one.
name: siena-table8
data: [clickbait, mr]
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# TextFooler, TextBugger and the others bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - none
  - {kind: siena, name: without-me, multi_expert: false, search: paper, batch_size: 64}
  - {kind: siena, name: without-se, stochastic: false, batch_size: 64}
  - {kind: siena, search: paper, batch_size: 64}
search: {objective: published_accuracy}
audit: {methods: [hotflip_free, fgsm, textfooler, textbugger], limit: 500}
