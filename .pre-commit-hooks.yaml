- id: kkvars-check
  name: kkvars check
  description: Resolves every host's variables, and reports errors and likely mistakes.
  entry: kkvars check
  language: rust
  pass_filenames: false
  files: (^|/)(inventory|inventories|group_vars|host_vars|roles)/|\.(ya?ml|ini|cfg|j2)$
