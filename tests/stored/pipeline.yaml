version: 1
read: {paths: parquet, on_error: skip_record}
steps:
  - filter: id < 60
  - split: {by: id, fractions: {train: 0.5, test: 0.5}, take: train}
  - sample: {rate: 0.5, where: price < 2, weight_column: weight}
features: features
layout: {sample_weights: weight}
loader: {batch_size: 8, shuffle: true, seed: 3}
