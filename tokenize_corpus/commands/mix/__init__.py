"""`mix`: shuffles, weights, splits and packs tokenized sources into a training set."""
