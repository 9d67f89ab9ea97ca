package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	resty    = packages{"github.com/go-resty/resty", "resty.dev"}
	fasthttp = packages{"github.com/valyala/fasthttp"}
)

var fixBackoff = limit("give the request a context with a deadline", "the client's timeout, which applies to each attempt")

// httpClientRules are for the clients built on net/http, whose rows decide all but the fix.
var httpClientRules = []Rule{
	{
		Library: "resty", Over: "net/http", In: resty.funcs("(*Request).Execute"), Span: Ends,
		Fix: limit("call Client.SetTimeout, which covers each attempt with its body", ""),
	},
	{
		Library: "resty", In: resty.funcs("Backoff"), On: OnSelect,
		Kind: diagnose.Sleep, Protocol: diagnose.HTTP, What: whatBackoff, Honours: diagnose.Yes, Fix: fixBackoff,
	},
	{
		Library: "retryablehttp", Over: "net/http", In: Frames{"github.com/hashicorp/go-retryablehttp.(*Client).Do"},
		Fix: limit("give the request a context with a deadline, which covers the retries too", "RetryMax and RetryWaitMax"),
	},
	{
		Library: "retryablehttp", In: Frames{"github.com/hashicorp/go-retryablehttp.(*Client).Do"}, On: OnSelect,
		Kind: diagnose.Sleep, Protocol: diagnose.HTTP, What: whatBackoff, Honours: diagnose.Yes, Fix: fixBackoff,
	},
	{
		Library: "AWS SDK", Over: "net/http", In: Frames{"github.com/aws/smithy-go/*", "github.com/aws/aws-sdk-go/*"},
		Fix: limit("give the call a context with a deadline (in version 1, through its WithContext form), which covers the retries too", ""),
	},
	{
		Library: "AWS SDK", On: OnSelect,
		In: Frames{
			"github.com/aws/aws-sdk-go-v2/internal/sdk.sleepWithContext", "github.com/aws/smithy-go/time.SleepWithContext",
			"github.com/aws/aws-sdk-go/aws.SleepWithContext",
		},
		Kind: diagnose.Sleep, Protocol: diagnose.HTTP, What: whatBackoff, Honours: diagnose.Yes, Fix: fixBackoff,
	},
}

var fasthttpRules = libraryRows(
	Rule{Library: "fasthttp", In: fasthttp.funcs("(*HostClient).Do"), Protocol: diagnose.HTTP, Span: Ends, Honours: diagnose.No, Conn: Exclusive},
	Rule{
		On: OnDial, What: "connecting to an HTTP server",
		Fix: limit("use DoTimeout, and give any Dial function of your own a timeout", "ReadTimeout and WriteTimeout"),
	},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, What: whatTLS, Fix: limit("set the client's WriteTimeout", "DoTimeout, DoDeadline and ReadTimeout")},
	Rule{
		On: OnRead, What: "waiting for an HTTP response",
		Fix: limit("set the client's ReadTimeout, which applies to each of up to 5 attempts", ""),
	},
	Rule{
		On: OnWrite, What: "sending an HTTP request",
		Fix: limit("set the client's WriteTimeout", "ReadTimeout"),
	},
	Rule{
		In: fasthttp.funcs("(*HostClient).AcquireConn", "(*HostClient).acquireConn"), On: OnSelect,
		Kind: diagnose.PoolWait, What: "waiting for one of fasthttp's connections to the host", HeldBy: fasthttp.funcs("(*HostClient).Do"),
		Fix: repair("set the client's ReadTimeout, so that hung requests give their connections back"),
	},
	Rule{
		In: fasthttp.funcs("clientGetURLDeadline"), On: OnSelect, Kind: diagnose.NetRead, What: "waiting for an HTTP response",
		Helpers: []Helper{{In: fasthttp.funcs("(*HostClient).Do"), On: OnSocket, Tie: Started}},
		Fix:     onlyLimit("pass a shorter timeout, and set ReadTimeout too, or the request goes on in the background", ""),
	},
	Rule{
		In: fasthttp.funcs("(*PipelineClient).Do*"), On: OnChannel, Kind: diagnose.NetRead, What: "waiting for a pipelined HTTP response", Conn: Shared,
		Helpers: []Helper{{In: fasthttp.funcs("(*pipelineConnClient).reader"), Tie: SameReceiver}},
		Fix:     limit("set the PipelineClient's ReadTimeout", ""),
	},
)
