"""Makes every write that the gate has permitted."""
