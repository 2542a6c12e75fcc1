# How much of the gap to Huang et al. (2019) on AG News is the size of the training set: two rows
# of table1_ag_news.yaml, on a quarter and on half of its 35,617 rows.
name: learning-ag-news
data: [{source: ag_news, train_limit: 8904}, {source: ag_news, train_limit: 17808}]
model: {kind: conv, level: char, channels: 100, width: 10, embedding: 150, hidden: [100, 100]}
threat: {table: keyboard_one, delta: 2}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, evaluations: 1, validation_limit: 100}
defenses:
  - {kind: ibp, warmup: 0.1, ramp: 0.6, kappa_end: 0.4, weight_decay: 0.05, learning_rate: 0.006}
  - {kind: none}
