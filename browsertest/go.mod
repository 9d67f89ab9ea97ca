module github.com/stuckdump/stuckdump/browsertest

go 1.26.0

replace github.com/stuckdump/stuckdump => ../

require github.com/stuckdump/stuckdump v0.0.0

require (
	github.com/chromedp/cdproto v0.160.1 // indirect
	github.com/chromedp/chromedp v0.24.0 // indirect
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
)
