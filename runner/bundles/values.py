from cowtask.runner.bundles.manifest import Transfer as Transfer
