version: "2"
run:
  build-tags: [matrix]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        base:
          list-mode: lax
          files:
            - ${base-path}/internal/funcname/**
            - ${base-path}/internal/lex/**
            - ${base-path}/internal/logtext/**
            - ${base-path}/internal/panics/**
            - ${base-path}/internal/redact/**
            - ${base-path}/internal/breaker/**
            - ${base-path}/internal/schedule/**
            - ${base-path}/internal/words/**
            - "!$test"
          allow:
            - github.com/stuckdump/stuckdump/internal/panics
            - github.com/stuckdump/stuckdump/internal/lex
          deny:
            - &oneWay {pkg: github.com/stuckdump/stuckdump, desc: "data flows one way; see docs/architecture.md"}
        model:
          list-mode: lax
          files:
            - ${base-path}/stackdump/**
            - ${base-path}/internal/dumpops/**
            - "!$test"
          allow:
            - github.com/stuckdump/stuckdump/stackdump
            - github.com/stuckdump/stuckdump/internal/funcname
            - github.com/stuckdump/stuckdump/internal/lex
            - github.com/stuckdump/stuckdump/internal/logtext
            - github.com/stuckdump/stuckdump/internal/words
          deny:
            - *oneWay
        sources:
          list-mode: lax
          files:
            - ${base-path}/internal/capture/**
            - ${base-path}/internal/endpoint/**
            - ${base-path}/internal/kernel/**
            - ${base-path}/internal/memory/**
            - "!$test"
          allow:
            - github.com/stuckdump/stuckdump/stackdump
            - github.com/stuckdump/stuckdump/internal/dumpops
            - github.com/stuckdump/stuckdump/internal/capture
            - github.com/stuckdump/stuckdump/internal/kernel
            - github.com/stuckdump/stuckdump/internal/memory
            - github.com/stuckdump/stuckdump/internal/words
          deny:
            - *oneWay
        diagnosis:
          list-mode: lax
          files:
            - ${base-path}/diagnose/**
            - ${base-path}/internal/classify/**
            - ${base-path}/internal/diagnosis/**
            - ${base-path}/internal/explain/**
            - ${base-path}/internal/peer/**
            - ${base-path}/internal/rules/**
            - ${base-path}/internal/verdict/**
            - ${base-path}/internal/waitgraph/**
            - "!$test"
          allow:
            - github.com/stuckdump/stuckdump/stackdump
            - github.com/stuckdump/stuckdump/diagnose
            - github.com/stuckdump/stuckdump/internal/classify
            - github.com/stuckdump/stuckdump/internal/dumpops
            - github.com/stuckdump/stuckdump/internal/describe
            - github.com/stuckdump/stuckdump/internal/explain
            - github.com/stuckdump/stuckdump/internal/peer
            - github.com/stuckdump/stuckdump/internal/rules
            - github.com/stuckdump/stuckdump/internal/verdict
            - github.com/stuckdump/stuckdump/internal/waitgraph
            - github.com/stuckdump/stuckdump/internal/words
          deny:
            - *oneWay
            - {pkg: os, desc: a diagnosis does no I/O}
        reports:
          list-mode: lax
          files:
            - ${base-path}/report/**
            - ${base-path}/internal/alertlog/**
            - ${base-path}/internal/describe/**
            - ${base-path}/internal/incidentdir/**
            - ${base-path}/internal/logfield/**
            - ${base-path}/internal/incident/**
            - ${base-path}/internal/outbox/**
            - ${base-path}/internal/render/**
            - ${base-path}/internal/sourceline/**
            - "!$test"
          allow:
            - github.com/stuckdump/stuckdump/stackdump
            - github.com/stuckdump/stuckdump/internal/dumpops
            - github.com/stuckdump/stuckdump/diagnose
            - github.com/stuckdump/stuckdump/report
            - github.com/stuckdump/stuckdump/internal/alertlog
            - github.com/stuckdump/stuckdump/internal/describe
            - github.com/stuckdump/stuckdump/internal/funcname
            - github.com/stuckdump/stuckdump/internal/incidentdir
            - github.com/stuckdump/stuckdump/internal/logfield
            - github.com/stuckdump/stuckdump/internal/diagnosis
            - github.com/stuckdump/stuckdump/internal/lex
            - github.com/stuckdump/stuckdump/internal/logtext
            - github.com/stuckdump/stuckdump/internal/panics
            - github.com/stuckdump/stuckdump/internal/redact
            - github.com/stuckdump/stuckdump/internal/words
          deny:
            - *oneWay
        library:
          files: ["${base-path}/stackdump/**", "${base-path}/diagnose/**", "${base-path}/report/**", "${base-path}/watchdog/**", "${base-path}/internal/**", "!**/testdata/**", "!$test"]
          deny:
            - {pkg: net/http/pprof, desc: it registers public handlers}
            - {pkg: expvar, desc: it registers public handlers}
            - {pkg: golang.org/x/term, desc: only the command links a terminal library}
formatters:
  enable: [gofmt]
