"""The engine behind every language but Python. A `Grammar` and its query file tell it what the nodes mean."""
