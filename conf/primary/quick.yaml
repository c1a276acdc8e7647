defaults:
  - /referee/quick@_here_
