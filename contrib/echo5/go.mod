module github.com/stuckdump/stuckdump/contrib/echo5

go 1.26.0

require github.com/stuckdump/stuckdump v0.0.0-20270104202903-1315237428e2

require github.com/labstack/echo/v5 v5.4.7

require (
	github.com/google/pprof v0.0.0-20261118010117-084b33a85f63 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/maruel/panicparse/v2 v2.5.0 // indirect
	go.uber.org/multierr v1.10.0 // indirect
	go.uber.org/zap v1.28.0 // indirect
	golang.org/x/arch v0.33.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	golang.org/x/time v0.15.0 // indirect
)

replace github.com/stuckdump/stuckdump => ../..
