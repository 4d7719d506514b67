"""Named entity recognition for Hindi-English code-mixed text, after a FIRE 2016 system paper."""
