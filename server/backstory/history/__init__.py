"""Git's account of the code: which commits changed which symbol."""
