defaults:
  - /referee/trained@_here_
