package main

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var grpcCases = []hangCase{
	{"grpc-connecting", server.Silent, grpcUnary, stuck("net-dial", "grpc").shared(), "A call waits for a connection whose server sends no preface."},
	{"grpc-wait-for-ready", server.None, grpcWaitForReady, stuck("net-dial", "grpc").shared(), "A WaitForReady call to a port that refuses connections."},
	{"grpc-unary", server.GRPC, grpcUnary, stuck("net-read", "grpc").shared(), "A unary call is not answered."},
	{"grpc-interceptor", server.GRPC, grpcIntercepted, stuck("net-read", "grpc").shared(), "The same, through two of the program's own interceptors."},
	{"grpc-flow-control", server.GRPC, grpcFlowControl, stuck("net-write", "grpc").shared(), "SendMsg on a stream whose handler does not read."},
	{"grpc-stream-limit", server.GRPCOneStream, grpcStreamLimit, stuck("pool-wait", "grpc").shared(), "The one stream allowed was left open."},
	{"grpc-blocking-dial", server.None, grpcBlockingDial, stuck("net-dial", "grpc").shared(), "DialContext with WithBlock to a port that refuses connections."},
	{"grpc-graceful-stop", server.None, grpcGracefulStop, stuck("cond", "grpc").behind("net-read").shared(), "GracefulStop while a stream is open."},
	{"grpc-graceful-stop-handler", server.None, grpcStopIgnored, stuck("waitgroup", "").behind("chan-receive").shared(), "GracefulStop, after Stop too, while a handler ignores its context."},
	{"grpc-server-send", server.None, grpcServerSend, stuck("net-write", "grpc").shared(), "A handler sends to a client that does not read."},
	{"grpc-server-recv-idle", server.None, grpcServerRecv, waiting("net-read", "grpc").shared(), "A handler awaits a client's next message."},
	{"grpc-watch-idle", server.GRPC, grpcWatch, waiting("net-read", "grpc").shared(), "A server stream with no news."},
}

const unansweredMethod = "/shop.Orders/Place"

func dialGRPC(s *scene, options ...grpc.DialOption) *grpc.ClientConn {
	return must(grpc.NewClient("passthrough:///"+s.addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
}

func grpcUnary(ctx context.Context, s *scene) error {
	conn := dialGRPC(s)
	s.mark()
	return conn.Invoke(s.bound(ctx), unansweredMethod, new(emptypb.Empty), new(emptypb.Empty))
}

func grpcWaitForReady(ctx context.Context, s *scene) error {
	client := grpc_health_v1.NewHealthClient(dialGRPC(s))
	s.mark()
	return errOf(client.Check(s.bound(ctx), nil, grpc.WaitForReady(true)))
}

func passOn(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, next grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return next(ctx, method, request, reply, conn, options...)
}

func grpcIntercepted(ctx context.Context, s *scene) error {
	conn := dialGRPC(s, grpc.WithChainUnaryInterceptor(passOn, passOn))
	s.mark()
	return conn.Invoke(ctx, unansweredMethod, new(emptypb.Empty), new(emptypb.Empty))
}

func grpcFlowControl(ctx context.Context, s *scene) (err error) {
	stream := must(dialGRPC(s).NewStream(s.bound(ctx), &grpc.StreamDesc{ClientStreams: true}, unansweredMethod))
	s.mark()
	for err == nil {
		err = stream.SendMsg(wrapperspb.Bytes(chunk))
	}
	return err
}

func grpcStreamLimit(ctx context.Context, s *scene) error {
	client := grpc_health_v1.NewHealthClient(dialGRPC(s))
	must(must(client.Watch(context.Background(), nil)).Recv())
	s.mark()
	return errOf(client.Check(s.bound(ctx), nil))
}

func grpcWatch(ctx context.Context, s *scene) error {
	watch := must(grpc_health_v1.NewHealthClient(dialGRPC(s)).Watch(ctx, nil))
	must(watch.Recv())
	s.mark()
	return errOf(watch.Recv())
}

//nolint:staticcheck // WithBlock is deprecated, and widely used.
func grpcBlockingDial(ctx context.Context, s *scene) error {
	s.mark()
	return errOf(grpc.DialContext(s.bound(ctx), s.addr, grpc.WithBlock(), grpc.WithTransportCredentials(insecure.NewCredentials())))
}

// serveOwnStream starts a server in the subject itself, and opens one stream to it.
func serveOwnStream(s *scene, handle func(grpc.ServerStream) error) *grpc.Server {
	listener, opened := must(net.Listen("tcp", "127.0.0.1:0")), make(chan struct{})
	own := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		close(opened)
		return handle(stream)
	}))
	go func() { _ = own.Serve(listener) }()
	s.addr = listener.Addr().String()
	must(dialGRPC(s).NewStream(context.Background(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, unansweredMethod))
	<-opened
	return own
}

func grpcGracefulStop(_ context.Context, s *scene) error {
	own := serveOwnStream(s, func(stream grpc.ServerStream) error { return stream.RecvMsg(new(emptypb.Empty)) })
	return stopGracefully(s, own)
}

func grpcStopIgnored(_ context.Context, s *scene) error {
	own := serveOwnStream(s, func(grpc.ServerStream) error { <-never; return nil })
	time.AfterFunc(decoy, own.Stop)
	return stopGracefully(s, own)
}

func stopGracefully(s *scene, own *grpc.Server) error {
	s.mark()
	if s.limit() == 0 {
		own.GracefulStop()
		return nil
	}
	stopped := make(chan struct{})
	go func() { own.GracefulStop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(s.limit()):
	}
	return nil
}

func grpcServerSend(_ context.Context, s *scene) error {
	serveOwnStream(s, func(stream grpc.ServerStream) (err error) {
		s.mark()
		for err == nil {
			err = stream.SendMsg(wrapperspb.Bytes(chunk))
		}
		return err
	})
	<-never
	return nil
}

func grpcServerRecv(_ context.Context, s *scene) error {
	serveOwnStream(s, func(stream grpc.ServerStream) error {
		s.mark()
		return stream.RecvMsg(new(emptypb.Empty))
	})
	<-never
	return nil
}
