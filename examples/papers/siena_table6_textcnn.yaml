# The SIENA paper's Tables 4, 5 and 6 for textCNN: clean accuracy, costs, and five attacks.
name: siena-table6-textcnn
data: [clickbait, subjectivity, mr, sst2]
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# TextFooler, TextBugger and the others bring their own edits, and δ caps the words that they change.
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
  - {kind: siena, search: paper, batch_size: 64}
search: {objective: published_accuracy}
audit: {methods: [hotflip_free, hotflip_cosine, fgsm, textfooler, textbugger], limit: 500}
