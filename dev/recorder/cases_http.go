package main

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/valyala/fasthttp"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var httpCases = []hangCase{
	{"resty-headers", server.Silent, restyHeaders, stuck("net-read", "http"), "Get from a server that sends nothing."},
	{"resty-body", server.HTTP, restyBody, stuck("net-read", "http"), "Get of a body that stops halfway."},
	{"resty-backoff", server.HTTP, restyBackoff, waiting("sleep", "http"), "The pause before a retry."},
	{"retryablehttp-headers", server.Silent, retryableHeaders, stuck("net-read", "http"), "Do against a server that sends nothing."},
	{"retryablehttp-backoff", server.HTTP, retryableBackoff, waiting("sleep", "http"), "The pause before a retry."},
	{"aws-headers", server.Silent, awsHeaders, stuck("net-read", "http"), "S3 GetObject from a server that sends nothing."},
	{"aws-body", server.HTTP, awsBody, stuck("net-read", "http"), "Reading an S3 object that stops halfway."},
	{"aws-backoff", server.HTTP, awsBackoff, waiting("sleep", "http"), "The pause before a retry."},
	{"fasthttp-dial", server.Unaccepting, fasthttpDial, stuck("net-dial", "http"), "Do against a full accept queue."},
	{"fasthttp-response", server.Silent, fasthttpResponse, stuck("net-read", "http"), "Do against a server that sends nothing."},
	{"fasthttp-write", server.Silent, fasthttpWrite, stuck("net-write", "http"), "A large upload that is not read."},
	{"fasthttp-pool", server.Silent, fasthttpPool, stuck("pool-wait", "http").behind("net-read"), "The one connection allowed is in a hung request."},
	{"fasthttp-get-timeout", server.Silent, fasthttpGetTimeout, stuck("net-read", "http"), "GetTimeout, which makes its request on another goroutine."},
	{"fasthttp-pipeline", server.Silent, fasthttpPipeline, stuck("net-read", "http").shared(), "A PipelineClient's Do."},
	{"http-clients-idle", server.HTTP, httpClientsIdle, waiting("chan-receive", "").ctxVaries(), "resty, retryablehttp, S3 and fasthttp, each after one request."},
}

func restyHeaders(ctx context.Context, s *scene) error {
	client := resty.New().SetTimeout(s.limit())
	s.mark()
	return errOf(client.R().SetContext(ctx).Get("http://" + s.addr))
}

func restyBody(ctx context.Context, s *scene) error {
	client := resty.New().SetTimeout(s.limit())
	s.mark()
	return errOf(client.R().SetContext(ctx).Get("http://" + s.addr + "/partial/"))
}

func restyBackoff(ctx context.Context, s *scene) error {
	client := resty.New().SetTimeout(decoy).SetRetryCount(3).SetRetryWaitTime(time.Hour).SetRetryMaxWaitTime(time.Hour).
		AddRetryCondition(func(*resty.Response, error) bool { return true })
	s.mark()
	return errOf(client.R().SetContext(s.bound(ctx)).Get("http://" + s.addr + "/unavailable/"))
}

func retryableHeaders(ctx context.Context, s *scene) error {
	request := must(retryablehttp.NewRequestWithContext(s.bound(ctx), http.MethodGet, "http://"+s.addr, nil))
	s.mark()
	return errOf(retryablehttp.NewClient().Do(request)) //nolint:bodyclose // No response comes.
}

func retryableBackoff(ctx context.Context, s *scene) error {
	client := retryablehttp.NewClient()
	client.HTTPClient.Timeout, client.RetryWaitMin, client.RetryWaitMax = decoy, time.Hour, time.Hour
	request := must(retryablehttp.NewRequestWithContext(s.bound(ctx), http.MethodGet, "http://"+s.addr+"/unavailable/", nil))
	s.mark()
	return errOf(client.Do(request)) //nolint:bodyclose // No response comes.
}

// getObject loads no configuration, so the SDK looks for no credentials and knows no other endpoint.
func getObject(ctx context.Context, s *scene, bucket string, timeout time.Duration) (*s3.GetObjectOutput, error) {
	client := s3.New(s3Options(s, timeout))
	return client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: new("report")})
}

func s3Options(s *scene, timeout time.Duration) s3.Options {
	return s3.Options{
		Region: "local", BaseEndpoint: new("http://" + s.addr), UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
		HTTPClient:  awshttp.NewBuildableClient().WithTimeout(timeout),
	}
}

func awsHeaders(ctx context.Context, s *scene) error {
	client := s3.New(s3Options(s, 0))
	s.mark()
	return errOf(client.GetObject(s.bound(ctx), &s3.GetObjectInput{Bucket: new("reports"), Key: new("today")}))
}

func awsBody(ctx context.Context, s *scene) error {
	object := must(getObject(ctx, s, "partial", s.limit()))
	s.mark()
	return errOf(io.ReadAll(object.Body))
}

func awsBackoff(ctx context.Context, s *scene) error {
	client := s3.New(s3Options(s, decoy), func(o *s3.Options) {
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Hour, nil })
		})
	})
	s.mark()
	return errOf(client.GetObject(s.bound(ctx), &s3.GetObjectInput{Bucket: new("unavailable"), Key: new("today")}))
}

func fastRequest(s *scene) *fasthttp.Request {
	request := fasthttp.AcquireRequest()
	request.SetRequestURI("http://" + s.addr)
	return request
}

func fasthttpDial(_ context.Context, s *scene) error {
	s.mark()
	return new(fasthttp.Client).DoTimeout(fastRequest(s), nil, s.limitOr(time.Hour))
}

func fasthttpResponse(_ context.Context, s *scene) error {
	client := &fasthttp.Client{ReadTimeout: s.limit(), WriteTimeout: decoy, MaxIdemponentCallAttempts: 1}
	s.mark()
	return client.Do(fastRequest(s), nil)
}

func fasthttpWrite(_ context.Context, s *scene) error {
	client := &fasthttp.Client{WriteTimeout: s.limit(), ReadTimeout: decoy}
	request := fastRequest(s)
	request.Header.SetMethod(http.MethodPost)
	request.SetBody(bulk())
	s.mark()
	return client.Do(request, nil)
}

func fasthttpPool(_ context.Context, s *scene) error {
	client := &fasthttp.HostClient{Addr: s.addr, MaxConns: 1, MaxConnWaitTimeout: s.limitOr(time.Hour)}
	go func() { _ = client.Do(fastRequest(s), nil) }()
	until(func() bool { return client.ConnsCount() == 1 })
	s.mark()
	return client.Do(fastRequest(s), nil)
}

func fasthttpGetTimeout(_ context.Context, s *scene) error {
	s.mark()
	_, _, err := fasthttp.GetTimeout(nil, "http://"+s.addr, s.limitOr(time.Hour))
	return err
}

func fasthttpPipeline(_ context.Context, s *scene) error {
	client := &fasthttp.PipelineClient{Addr: s.addr, ReadTimeout: s.limit()}
	s.mark()
	return client.Do(fastRequest(s), fasthttp.AcquireResponse())
}

func httpClientsIdle(ctx context.Context, s *scene) error {
	must(resty.New().R().Get("http://" + s.addr))
	check(must(retryablehttp.Get("http://" + s.addr)).Body.Close()) //nolint:bodyclose // It is closed.
	check(must(getObject(ctx, s, "reports", 0)).Body.Close())
	check(fasthttp.Do(fastRequest(s), nil))
	s.mark()
	<-never
	return nil
}
