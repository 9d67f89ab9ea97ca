module github.com/stuckdump/stuckdump/contrib/prometheus

go 1.26.0

require (
	github.com/stuckdump/stuckdump v0.0.0-20270104202903-1315237428e2
	go.uber.org/zap v1.28.0
)

require (
	github.com/klauspost/compress v1.20.5 // indirect
	golang.org/x/arch v0.33.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/google/pprof v0.0.0-20261118010117-084b33a85f63 // indirect
	github.com/kylelemons/godebug v1.1.0 // indirect
	github.com/maruel/panicparse/v2 v2.5.0 // indirect
	github.com/munnerz/goautoneg v0.0.0-20191010083416-a7dc8b61c822 // indirect
	github.com/prometheus/client_golang v1.25.0
	github.com/prometheus/client_model v0.6.3 // indirect
	github.com/prometheus/common v0.72.0
	github.com/prometheus/procfs v0.22.0 // indirect
	go.uber.org/multierr v1.10.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/stuckdump/stuckdump => ../..
