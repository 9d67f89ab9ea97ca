package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	grpc          = packages{"google.golang.org/grpc"}
	grpcTransport = packages{"google.golang.org/grpc/internal/transport"}
	grpcReader    = []Helper{{In: grpcTransport.funcs("(*http2Client).reader"), Tie: AnyOne}}
)

// GRPCHandler is on the stack of a gRPC server's handler.
var GRPCHandler = grpc.funcs("(*Server).handleStream")

var fixGRPCCall = limit("give the call a context with a deadline", "a dial timeout, and keepalive while the server is up")

var grpcRules = libraryRows(
	Rule{Library: "gRPC", Protocol: diagnose.GRPC, Span: Ends, Honours: diagnose.Yes, Conn: Shared},
	Rule{
		In: grpc.funcs("(*ClientConn).waitForResolvedAddrs"), On: OnSelect,
		Kind: diagnose.DNS, What: "waiting for gRPC's resolver to give an address",
		Fix: limit("check the target's name and scheme, and give the call a context with a deadline", ""),
	},
	Rule{
		In: grpc.funcs("(*pickerWrapper).pick"), On: OnSelect,
		Kind: diagnose.NetDial, What: "waiting for a gRPC connection to become ready",
		Fix: limit("check the address and the TLS settings, and give the call a context with a deadline", "MinConnectTimeout, which bounds only each connect"),
	},
	Rule{
		In: grpc.funcs("DialContext"), On: OnSelect, Polls: true,
		Kind: diagnose.NetDial, What: "waiting for a gRPC connection to become ready",
		Fix: limit("use grpc.NewClient, which does not block", ""),
	},
	Rule{
		In: grpcTransport.funcs("(*http2Client).NewStream"), On: OnSelect,
		Kind: diagnose.PoolWait, What: "waiting for a stream under the gRPC server's limit", HeldBy: grpc.funcs("(*clientStream).RecvMsg"),
		Fix: repair("end each stream, by cancelling its context or reading it to an error"),
	},
	Rule{
		In: grpcTransport.funcs("(*writeQuota).get"), With: grpc.funcs("(*clientStream).SendMsg"), On: OnSelect,
		Kind: diagnose.NetWrite, What: "waiting for the gRPC server to read the stream", Helpers: grpcReader,
		Fix: limit("cancel the stream's context from a timer when a Send takes too long", "keepalive"),
	},
	Rule{
		In: grpcTransport.funcs("(*writeQuota).get"), On: OnSelect,
		Kind: diagnose.NetWrite, What: "waiting for the gRPC client to read the stream", Honours: diagnose.No, Inbound: true,
		Fix: limit("call Send on another goroutine, and return from the handler when it takes too long", ""),
	},
	Rule{
		In: grpc.funcs("invoke", "(*GenericClientStream).CloseAndRecv"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for the answer to a gRPC call", Span: EndsUnlessPoll, Helpers: grpcReader, Fix: fixGRPCCall,
		Hooks: grpc.funcs("(*ClientConn).Invoke", "(*ClientConn).NewStream"),
	},
	Rule{
		In: grpc.funcs("(*clientStream).RecvMsg", "(*clientStream).Header"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for the next message of a gRPC stream", Span: Endless, MidAnswer: true, Helpers: grpcReader,
		Fix: limit("if the stream should not be silent this long, cancel its context from a timer that each message resets", ""),
	},
	// For a stack that was cut before it says which kind of call this is.
	Rule{
		In: grpcTransport.funcs("(*Stream).waitOnHeader", "(*ClientStream).waitOnHeader"), On: OnSelect,
		Kind: diagnose.NetRead, What: "waiting for the answer to a gRPC call", Span: EndsUnlessPoll, Helpers: grpcReader, Fix: fixGRPCCall,
	},
	Rule{
		In: grpc.funcs("(*serverStream).RecvMsg"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for a gRPC client's next message", Span: Endless, Honours: diagnose.No, Inbound: true,
		Fix: limit("if the stream should not be silent this long, call Recv on another goroutine and return from the handler when it takes too long", ""),
	},
	Rule{
		In: grpc.funcs("(*Server).GracefulStop"), On: OnCond | OnWaitGroup,
		What: "GracefulStop waits for the calls under way", Honours: diagnose.No, HeldBy: GRPCHandler, Via: diagnose.ViaHandler,
		Fix: onlyLimit("call GracefulStop on another goroutine, and stop waiting for it after a time", "Stop, while a handler ignores its context"),
	},
	Rule{In: grpc.funcs("(*ClientConn).WaitForStateChange"), On: OnSelect, What: "watching a gRPC connection's state", Span: Endless},
)
