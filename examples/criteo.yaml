# The raw Criteo click logs, as they are published, to batches for TorchRec's DLRM.
#
#   python examples/criteo.py train.txt
read:
  paths: train.txt
  csv:
    delimiter: "\t"
    header: false
    short_rows: pad  # Some copies have lost the tabs after a row's last value.
    names: [label, I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13,
            C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18,
            C19, C20, C21, C22, C23, C24, C25, C26]
    # An id such as 623049e6 would pass for a number.
    types: {C1: string, C2: string, C3: string, C4: string, C5: string, C6: string, C7: string,
            C8: string, C9: string, C10: string, C11: string, C12: string, C13: string,
            C14: string, C15: string, C16: string, C17: string, C18: string, C19: string,
            C20: string, C21: string, C22: string, C23: string, C24: string, C25: string,
            C26: string}

features:
  # A few counts are negative, and have no logarithm.
  I1: &count {as: number, fill: 0, clip: [0, null], normalize: log1p}
  I2: *count
  I3: *count
  I4: *count
  I5: *count
  I6: *count
  I7: *count
  I8: *count
  I9: *count
  I10: *count
  I11: *count
  I12: *count
  I13: *count
  C1: &id {as: id, hash_buckets: 100000}
  C2: *id
  C3: *id
  C4: *id
  C5: *id
  C6: *id
  C7: *id
  C8: *id
  C9: *id
  C10: *id
  C11: *id
  C12: *id
  C13: *id
  C14: *id
  C15: *id
  C16: *id
  C17: *id
  C18: *id
  C19: *id
  C20: *id
  C21: *id
  C22: *id
  C23: *id
  C24: *id
  C25: *id
  C26: *id

layout:
  labels: label

loader:
  batch_size: 256
  shuffle: true
  backend: torchrec
