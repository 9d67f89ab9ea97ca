package diagnose

var (
	grpc          = packages{"google.golang.org/grpc"}
	grpcTransport = packages{"google.golang.org/grpc/internal/transport"}
	grpcReader    = []helper{{in: grpcTransport.funcs("(*http2Client).reader"), link: anyOne}}
)

const fixGRPCCall = "give the call's context a deadline: gRPC sets none, a dial timeout does not cover calls, and keepalive notices only a dead connection, not a handler that never answers"

var grpcRules = libraryRows(
	rule{library: "gRPC", protocol: GRPC, span: ends, honours: Yes, conn: shared},
	rule{
		in: grpc.funcs("(*ClientConn).waitForResolvedAddrs"), on: onSelect,
		kind: DNS, what: "waiting for gRPC's resolver to give an address",
		fix: "give the call's context a deadline, and check the target's name and scheme",
	},
	rule{
		in: grpc.funcs("(*pickerWrapper).pick"), on: onSelect,
		kind: NetDial, what: "waiting for a gRPC connection to become ready",
		fix: "give the call's context a deadline, and check the address and TLS settings; with WaitForReady a call outlasts any number of failed connects, and MinConnectTimeout bounds only each one",
	},
	rule{
		in: grpc.funcs("DialContext"), on: onSelect,
		kind: NetDial, what: "waiting for a gRPC connection to become ready",
		fix: "use grpc.NewClient, which does not block, or give DialContext a deadline: WithBlock retries for ever",
	},
	rule{
		in: grpcTransport.funcs("(*http2Client).NewStream"), on: onSelect,
		kind: PoolWait, what: "waiting for a stream under the gRPC server's limit", heldBy: grpc.funcs("(*clientStream).RecvMsg"),
		fix: "give the call's context a deadline, and end each stream by cancelling its context or reading it to an error; or raise the server's MaxConcurrentStreams",
	},
	rule{
		in: grpcTransport.funcs("(*writeQuota).get"), with: grpc.funcs("(*clientStream).SendMsg"), on: onSelect,
		kind: NetWrite, what: "waiting for the gRPC server to read the stream", helpers: grpcReader,
		fix: "give the stream's context a deadline, or cancel it: Send has no timeout of its own, and keepalive passes while the handler does not read",
	},
	rule{
		in: grpcTransport.funcs("(*writeQuota).get"), on: onSelect,
		kind: NetWrite, what: "waiting for the gRPC client to read the stream", honours: No, inbound: true,
		fix: "call Send on another goroutine, and return from the handler when it takes too long: only that, or the client's cancel or deadline, ends the stream",
	},
	rule{
		in: grpc.funcs("invoke", "(*GenericClientStream).CloseAndRecv"), on: onChannel,
		kind: NetRead, what: "waiting for the answer to a gRPC call", span: endsUnlessPoll, helpers: grpcReader, fix: fixGRPCCall,
		hooks: grpc.funcs("(*ClientConn).Invoke", "(*ClientConn).NewStream"),
	},
	rule{
		in: grpc.funcs("(*clientStream).RecvMsg", "(*clientStream).Header"), on: onChannel,
		kind: NetRead, what: "waiting for the next message of a gRPC stream", span: endless, midAnswer: true, helpers: grpcReader,
		fix: "if the stream should not be silent this long, give its context a deadline or cancel it from a timer; grpc.WithKeepaliveParams notices a dead connection",
	},
	rule{
		in: grpc.funcs("(*serverStream).RecvMsg"), on: onChannel,
		kind: NetRead, what: "waiting for a gRPC client's next message", span: endless, honours: No, inbound: true,
		fix: "if the stream should not be silent this long, call Recv on another goroutine and return from the handler; grpc.KeepaliveParams notices a dead client",
	},
	rule{
		in: grpc.funcs("(*Server).GracefulStop"), on: onCond | onWaitGroup,
		what: "GracefulStop waits for the calls under way", honours: No,
		fix: "call Stop from a timer: GracefulStop has no timeout, and one open stream holds it for ever",
	},
	rule{in: grpc.funcs("(*ClientConn).WaitForStateChange"), on: onSelect, what: "watching a gRPC connection's state", span: endless},
)
