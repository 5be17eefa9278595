"""The `build` function of each algorithm, and their helpers. `config.registry` names the module of each."""
