"""Opening, ordering and linking root modules."""
