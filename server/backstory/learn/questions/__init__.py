"""Free questions: answering one, and weighing the options that one raises."""
