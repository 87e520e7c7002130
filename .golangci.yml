version: "2"
linters:
  default: standard
  enable: [bodyclose, containedctx, copyloopvar, errorlint, gocritic, intrange, misspell, nilerr, nilnil, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - source: mmcloughlin/avo # which is meant to be dot-imported
        text: dot.imports|ST1001
      - path: ^transforms/kmeans/kmeans.go # these messages start with the name of a field
        text: ST1005
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/trackbeam/trackbeam]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
