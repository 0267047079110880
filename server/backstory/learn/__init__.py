"""Learning about code, in four commands.

`learn` studies a `subject` by `reading/` it and finding its `patterns/`, then writes a `report` and does the `keeping`
of memories. `questions/` answers free questions, for `learn`, `ask` and `think`. Both are a `study/` for the loop.
`survey/` is `explore`, and `planning/` is `plan`. `wording` and `pages` serve all four.
"""
