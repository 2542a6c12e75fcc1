# The SIENA paper's Table 14: texts crafted on a textRNN, tried on textCNNs. Run
# siena_table6_textrnn.yaml with --out runs/table6-textrnn first. For the table's other columns,
# set transfer_with to hotflip_cosine or fgsm.
name: siena-table14
data: sst2
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
# TextFooler, TextBugger and the others bring their own edits, and δ caps the words that they change.
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses:
  - none
  - embedding_adversarial
  - diversity
  - adp
  - mixup
  - {kind: siena, search: paper, batch_size: 64}
search: {objective: published_accuracy}
audit:
  methods: [transfer]
  surrogate: runs/table6-textrnn/sst2-none/model
  transfer_with: hotflip_free
  limit: 500
