# The same seed gives the same token. For a real cluster, keep a random seed in a vault.
token_seed: "{{ cluster_domain }}"
