# A suite for `textward check`. Replace the data by a file of your own that training never sees.
name: nightly-typos
data: sample
threat: {table: keyboard_one, delta: 2}
audit: {limit: 200}
thresholds:
  clean_accuracy: {floor: 0.7, max_drop: 0.01}
  attacked_accuracy: {max_drop: 0.02}
