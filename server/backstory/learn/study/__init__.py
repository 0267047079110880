"""How learning goes: gaps are read, which gives notes, hypotheses and further gaps."""
