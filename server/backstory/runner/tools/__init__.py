"""Runtime tools: snapshots, call traces, decorator chains, memory growth, static diagnosis and snippets."""
