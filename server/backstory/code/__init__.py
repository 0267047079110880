"""Source code as tree-sitter sees it: files, symbols, references and fingerprints."""
