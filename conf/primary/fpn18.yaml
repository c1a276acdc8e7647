defaults:
  - /referee/fpn18@_here_
