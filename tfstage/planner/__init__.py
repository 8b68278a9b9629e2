"""Pure decisions: graph + observed plan -> layers, hosts, next stage, losses, approval."""
