- id: kkvars-check
  name: kkvars check
  description: Resolves every host's variables, and reports errors and likely mistakes.
  entry: kkvars check
  language: rust
  pass_filenames: false
  # An inventory or a lookup may read a file of any name, and deleting one matches no pattern.
  always_run: true
