"""Makes every read that a rule asks for: plans, states, questions to hosts, and the policy."""
