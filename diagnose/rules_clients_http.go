package diagnose

var (
	resty    = packages{"github.com/go-resty/resty", "resty.dev"}
	fasthttp = packages{"github.com/valyala/fasthttp"}
)

const fixBackoff = "give the request's context a deadline: the client's timeout applies to each attempt, not to the pauses between them"

// httpClientRules are for the clients built on net/http, whose rows decide all but the fix.
var httpClientRules = []rule{
	{
		library: "resty", over: "net/http", in: resty.funcs("(*Request).Execute"), span: ends,
		fix: "call Client.SetTimeout, which covers each attempt with its body, or pass a context with a deadline to Request.SetContext, which covers the retries too; by default there is no timeout",
	},
	{
		library: "resty", in: resty.funcs("Backoff"), on: onSelect,
		kind: Sleep, protocol: HTTP, what: whatBackoff, honours: Yes, fix: fixBackoff,
	},
	{
		library: "retryablehttp", over: "net/http", in: frames{"github.com/hashicorp/go-retryablehttp.(*Client).Do"},
		fix: "use retryablehttp.NewRequestWithContext with a deadline; Client.HTTPClient.Timeout, unset by default, covers one attempt, and RetryMax and RetryWaitMax do not end one that hangs",
	},
	{
		library: "retryablehttp", in: frames{"github.com/hashicorp/go-retryablehttp.(*Client).Do"}, on: onSelect,
		kind: Sleep, protocol: HTTP, what: whatBackoff, honours: Yes, fix: fixBackoff,
	},
	{
		library: "AWS SDK", over: "net/http", in: frames{"github.com/aws/smithy-go/*", "github.com/aws/aws-sdk-go/*"},
		fix: "give the call's context a deadline (in version 1, use the WithContext method), which covers the retries too; a timeout on the SDK's HTTPClient covers one attempt",
	},
	{
		library: "AWS SDK", on: onSelect,
		in: frames{
			"github.com/aws/aws-sdk-go-v2/internal/sdk.sleepWithContext", "github.com/aws/smithy-go/time.SleepWithContext",
			"github.com/aws/aws-sdk-go/aws.SleepWithContext",
		},
		kind: Sleep, protocol: HTTP, what: whatBackoff, honours: Yes, fix: fixBackoff,
	},
}

var fasthttpRules = libraryRows(
	rule{library: "fasthttp", in: fasthttp.funcs("(*HostClient).Do"), protocol: HTTP, span: ends, honours: No, conn: exclusive},
	rule{
		on: onDial, what: "connecting to an HTTP server",
		fix: "use DoTimeout or DoDeadline; a custom Dial function needs a timeout of its own, and ReadTimeout and WriteTimeout start only after the connect",
	},
	rule{over: "crypto/tls", protocol: TLS, what: whatTLS, fix: "set the client's WriteTimeout, which alone bounds the handshake: DoTimeout, DoDeadline and ReadTimeout do not, and fasthttp takes no context"},
	rule{
		on: onRead, what: "waiting for an HTTP response",
		fix: "use DoTimeout or DoDeadline, or set ReadTimeout, which is unlimited by default and starts again with each of up to 5 attempts; fasthttp takes no context",
	},
	rule{
		on: onWrite, what: "sending an HTTP request",
		fix: "use DoTimeout or DoDeadline, or set WriteTimeout; ReadTimeout does not cover the upload, and fasthttp takes no context",
	},
	rule{
		in: fasthttp.funcs("(*HostClient).AcquireConn", "(*HostClient).acquireConn"), on: onSelect,
		kind: PoolWait, what: "waiting for one of fasthttp's connections to the host", heldBy: fasthttp.funcs("(*HostClient).Do"),
		fix: "lower MaxConnWaitTimeout, and set ReadTimeout so that hung requests give their connections back; raise MaxConnsPerHost only if those are healthy",
	},
	rule{
		in: fasthttp.funcs("clientGetURLDeadline"), on: onSelect, kind: NetRead, what: "waiting for an HTTP response",
		helpers: []helper{{in: fasthttp.funcs("(*HostClient).Do"), on: onSocket, link: started}},
		fix:     "pass a shorter timeout, and set ReadTimeout too: the request goes on in the background after GetTimeout has returned",
	},
	rule{
		in: fasthttp.funcs("(*PipelineClient).Do*"), on: onChannel, kind: NetRead, what: "waiting for a pipelined HTTP response", conn: shared,
		helpers: []helper{{in: fasthttp.funcs("(*pipelineConnClient).reader"), link: sameReceiver}},
		fix:     "use DoTimeout or DoDeadline, and set the PipelineClient's ReadTimeout; fasthttp takes no context",
	},
)
