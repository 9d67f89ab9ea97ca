package main

import (
	"context"
	"runtime/trace"
	"time"

	redisv8 "github.com/go-redis/redis/v8"
	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

var redisCases = []hangCase{
	{"goredis-dial", server.Unaccepting, goredisDial, stuck("net-dial", "redis"), "Ping against a full accept queue."},
	{"goredis-handshake", server.Silent, goredisHandshake, stuck("net-read", "redis"), "The HELLO of a new connection is not answered."},
	{"goredis-get", server.Redis, goredisGet, stuck("net-read", "redis"), "Get, with a deadline but no ContextTimeoutEnabled, from a frozen server."},
	{"goredis-pipeline", server.Redis, goredisPipeline, stuck("net-read", "redis"), "A pipeline, with ContextTimeoutEnabled, on a frozen server."},
	{"goredis-ring-pipeline", server.Redis, goredisRing, stuck("net-read", "redis"), "A Ring's pipeline, with a goroutine for each node, on a frozen server."},
	{"goredis-hook", server.Redis, goredisHooked, stuck("net-read", "redis"), "Get from a frozen server, through the program's own hook."},
	{"goredis-write", server.Redis, goredisWrite, stuck("net-write", "redis"), "A large Set that is not read."},
	{"goredis-pool", server.Redis, goredisPool, stuck("pool-wait", "redis").behind("net-read"), "The one connection is in a BLPOP."},
	{"goredis-idle", server.Redis, goredisIdle, waiting("net-read", "redis"), "BLPop, XRead, BZPopMin, ReceiveMessage and a PubSub's Channel, with no news."},
	{"goredis-v8-get", server.Redis, goredisV8Get, stuck("net-read", "redis"), "Version 8's Get from a frozen server."},
	{"goredis-v8-idle", server.Redis, goredisV8Idle, waiting("net-read", "redis"), "Version 8's BLPop and a PubSub's Channel, with no news."},
	{"redigo-do", server.Redis, redigoDo, stuck("net-read", "redis"), "Do on a frozen server."},
	{"redigo-do-context", server.Redis, redigoDoContext, stuck("net-read", "redis"), "DoContext on a frozen server."},
	{"redigo-write", server.Redis, redigoWrite, stuck("net-write", "redis"), "A large SET that is not read."},
	{"redigo-pool", server.Redis, redigoPool, stuck("pool-wait", "redis"), "The one connection was never closed."},
	{"redigo-idle", server.Redis, redigoIdle, waiting("net-read", "redis"), "Two subscriptions and a BLPOP through DoWithTimeout, with no news."},
}

// noTimeout is go-redis's value for a read or write timeout that is off.
const noTimeout = -1

func openRedis(ctx context.Context, s *scene, options *redis.Options) *redis.Client {
	options.Addr, options.MaxRetries = s.addr, -1
	client := redis.NewClient(options)
	check(client.Ping(ctx).Err())
	return client
}

func goredisDial(ctx context.Context, s *scene) error {
	client := redis.NewClient(&redis.Options{Addr: s.addr, DialTimeout: s.limitOr(time.Hour), DialerRetries: 1, MaxRetries: -1})
	s.mark()
	return client.Ping(ctx).Err()
}

func goredisHandshake(ctx context.Context, s *scene) error {
	client := redis.NewClient(&redis.Options{Addr: s.addr, DialTimeout: decoy, ReadTimeout: s.limitOr(noTimeout), MaxRetries: -1})
	s.mark()
	return client.Ping(ctx).Err()
}

func goredisGet(ctx context.Context, s *scene) error {
	client := openRedis(ctx, s, &redis.Options{ReadTimeout: s.limitOr(noTimeout)})
	s.stall()
	return client.Get(withDecoy(ctx), "price").Err()
}

func goredisPipeline(ctx context.Context, s *scene) error {
	pipeline := openRedis(ctx, s, &redis.Options{ReadTimeout: noTimeout, ContextTimeoutEnabled: true}).Pipeline()
	pipeline.Ping(ctx)
	must(pipeline.Exec(ctx))
	pipeline.Get(ctx, "price")
	s.stall()
	return errOf(pipeline.Exec(s.bound(ctx)))
}

func goredisRing(ctx context.Context, s *scene) error {
	ring := redis.NewRing(&redis.RingOptions{
		Addrs: map[string]string{"only": s.addr}, HeartbeatFrequency: time.Hour, ReadTimeout: s.limitOr(noTimeout), MaxRetries: -1,
	})
	pipeline := ring.Pipeline()
	pipeline.Get(ctx, "price")
	s.stall()
	return errOf(pipeline.Exec(ctx))
}

type tracingHook struct{}

func (tracingHook) DialHook(next redis.DialHook) redis.DialHook { return next }
func (tracingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (tracingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer trace.StartRegion(ctx, cmd.Name()).End()
		return next(ctx, cmd)
	}
}

func goredisHooked(ctx context.Context, s *scene) error {
	client := openRedis(ctx, s, &redis.Options{ReadTimeout: noTimeout})
	client.AddHook(tracingHook{})
	s.stall()
	return client.Get(ctx, "price").Err()
}

func goredisWrite(ctx context.Context, s *scene) error {
	client := openRedis(ctx, s, &redis.Options{WriteTimeout: s.limitOr(noTimeout)})
	s.stall()
	return client.Set(ctx, "catalogue", bulk(), 0).Err()
}

func goredisPool(ctx context.Context, s *scene) error {
	client := openRedis(ctx, s, &redis.Options{PoolSize: 1, PoolTimeout: s.limitOr(time.Hour)})
	go func() { client.BLPop(ctx, 0, "jobs") }()
	until(func() bool { return client.PoolStats().IdleConns == 0 })
	s.mark()
	return client.Get(ctx, "price").Err()
}

func goredisIdle(ctx context.Context, s *scene) error {
	client := openRedis(ctx, s, new(redis.Options))
	client.Subscribe(ctx, "prices").Channel()
	go func() { _, _ = client.Subscribe(ctx, "orders").ReceiveMessage(ctx) }()
	go func() { client.XRead(ctx, &redis.XReadArgs{Streams: []string{"events", "$"}}) }()
	go func() { client.BZPopMin(ctx, 0, "due") }()
	s.mark()
	return client.BLPop(ctx, 0, "jobs").Err()
}

func goredisV8Get(ctx context.Context, s *scene) error {
	client := redisv8.NewClient(&redisv8.Options{Addr: s.addr, ReadTimeout: noTimeout})
	check(client.Ping(ctx).Err())
	s.stall()
	return client.Get(s.bound(ctx), "price").Err()
}

func goredisV8Idle(ctx context.Context, s *scene) error {
	client := redisv8.NewClient(&redisv8.Options{Addr: s.addr})
	client.Subscribe(ctx, "prices").Channel()
	s.mark()
	return client.BLPop(ctx, 0, "jobs").Err()
}

func dialRedigo(s *scene, options ...redigo.DialOption) redigo.Conn {
	return must(redigo.Dial("tcp", s.addr, options...))
}

func redigoDo(_ context.Context, s *scene) error {
	conn := dialRedigo(s, redigo.DialConnectTimeout(decoy), redigo.DialReadTimeout(s.limit()))
	s.stall()
	return errOf(conn.Do("GET", "price"))
}

func redigoDoContext(ctx context.Context, s *scene) error {
	conn := dialRedigo(s)
	s.stall()
	return errOf(redigo.DoContext(conn, s.bound(ctx), "GET", "price"))
}

func redigoWrite(_ context.Context, s *scene) error {
	conn := dialRedigo(s, redigo.DialReadTimeout(decoy), redigo.DialWriteTimeout(s.limit()))
	s.stall()
	return errOf(conn.Do("SET", "catalogue", bulk()))
}

func redigoPool(ctx context.Context, s *scene) error {
	pool := &redigo.Pool{MaxActive: 1, Wait: true, Dial: func() (redigo.Conn, error) { return dialRedigo(s), nil }}
	check(pool.Get().Err())
	s.mark()
	return errOf(pool.GetContext(s.bound(ctx)))
}

func redigoIdle(ctx context.Context, s *scene) error {
	orders, prices := redigo.PubSubConn{Conn: dialRedigo(s)}, redigo.PubSubConn{Conn: dialRedigo(s)}
	check(orders.Subscribe("orders"))
	check(prices.Subscribe("prices"))
	orders.Receive()
	prices.Receive()
	go func() { prices.ReceiveContext(ctx) }()
	go func() { _, _ = redigo.DoWithTimeout(dialRedigo(s), 0, "BLPOP", "jobs", 0) }()
	s.mark()
	orders.Receive()
	return nil
}
