"""Who lives where, and what is lost: one answer for one root and for several."""
