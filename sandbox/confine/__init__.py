"""Building a sandbox at each level, and finding out which levels work.

`isolation` has one class for each isolation, `probe` tries them, and `proof` shows what they stop.
`launch` starts a sandbox, by way of `bubblewrap` or `direct`, and `access` reaches one that runs.
`host`, `home` and `environment` say what a command sees, and `certificates` which authorities it
must see.

It may use the helper in `inside`, the network's rules, and the single modules of `sandbox`.
"""
