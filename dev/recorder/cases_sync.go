package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var syncCases = []hangCase{
	{"errgroup-wait", server.Silent, errgroupWait, stuck("waitgroup", "http").behind("net-read"), "One child awaits HTTP headers."},
	{"errgroup-limit", server.Silent, errgroupLimit, stuck("pool-wait", "http").behind("net-read"), "Go at the limit, behind a child that awaits HTTP headers."},
	{"singleflight-follower", server.Silent, singleflightFollower, stuck("waitgroup", "http").behind("net-read"), "Do behind another caller that awaits HTTP headers."},
	{"semaphore-leak", server.None, semaphoreLeak, stuck("pool-wait", ""), "The one permit was never released."},
	{"exec-output", server.None, execOutput, stuck("subprocess", ""), "Output of a command that does not end."},
	{"exec-grandchild", server.None, execGrandchild, stuck("subprocess", ""), "The command has exited, and its own child keeps the output pipe open."},
}

func fetchRates(ctx context.Context, s *scene) error {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addr, nil)))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func errgroupWait(ctx context.Context, s *scene) error {
	group, ctx := errgroup.WithContext(s.bound(ctx))
	group.Go(func() error { return fetchRates(ctx, s) })
	s.mark()
	return group.Wait()
}

func errgroupLimit(ctx context.Context, s *scene) error {
	group, ctx := errgroup.WithContext(s.bound(ctx))
	group.SetLimit(1)
	s.mark()
	for range 2 {
		group.Go(func() error { return fetchRates(ctx, s) })
	}
	return group.Wait()
}

func singleflightFollower(_ context.Context, s *scene) error {
	var group singleflight.Group
	leading := make(chan struct{})
	load := func() (any, error) {
		close(leading)
		return "rates", fetchRates(s.bound(context.Background()), s)
	}
	go func() { _, _, _ = group.Do("rates", load) }()
	<-leading
	s.mark()
	_, err, _ := group.Do("rates", load)
	return err
}

func semaphoreLeak(ctx context.Context, s *scene) error {
	permits := semaphore.NewWeighted(1)
	check(permits.Acquire(ctx, 1))
	s.mark()
	return permits.Acquire(s.bound(ctx), 1)
}

// lingering gives a shell command whose cat lives as long as the subject does.
func lingering(ctx context.Context, script string) (*exec.Cmd, io.Closer) {
	input, held, err := os.Pipe()
	check(err)
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.ExtraFiles = []*os.File{input}
	return cmd, held
}

func execOutput(ctx context.Context, s *scene) error {
	cmd, held := lingering(s.bound(ctx), "exec cat <&3")
	defer held.Close()
	s.mark()
	return errOf(cmd.Output())
}

func execGrandchild(ctx context.Context, s *scene) error {
	cmd, held := lingering(ctx, "cat <&3 &")
	defer held.Close()
	cmd.WaitDelay = s.limit()
	s.mark()
	return errOf(cmd.Output())
}
