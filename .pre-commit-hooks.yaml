- id: updater-check
  name: updater check
  description: Verify offline that the locks and Bazel files have not drifted.
  entry: updater check
  language: python
  pass_filenames: false
  always_run: true
- id: updater-lock
  name: updater lock
  description: Bring the locks and Bazel files up to date. Uses the network only when something has drifted.
  entry: updater lock --tracked
  language: python
  pass_filenames: false
  always_run: true
