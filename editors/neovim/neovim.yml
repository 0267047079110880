# The globals that selene should know. lua-language-server checks how they are used.
base: lua51
globals:
  vim:
    any: true
