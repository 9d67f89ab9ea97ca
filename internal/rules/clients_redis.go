package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	goRedis     = packages{"github.com/redis/go-redis", "github.com/go-redis/redis"}
	goRedisPool = packages{"github.com/redis/go-redis/internal/pool", "github.com/go-redis/redis/internal/pool"}
	redigo      = packages{"github.com/gomodule/redigo/redis", "github.com/garyburd/redigo/redis"}

	goRedisBlocking = goRedis.funcs("cmdable.BL*", "cmdable.BR*", "cmdable.BZ*", "cmdable.XRead*", "cmdable.Wait*", "cmdable.TSRead*")
	// Given a context that can end, version 8 runs the command on another goroutine, and watches.
	goRedisV8Watch  = Frames{"github.com/go-redis/redis.(*baseClient).withConn"}
	goRedisV8Worker = []Helper{
		{In: goRedisV8Watch, On: OnWrite, Tie: Started, Phase: &Rule{Kind: diagnose.NetWrite, What: whatRedisWrite}},
		{In: goRedisV8Watch, On: OnRead, Tie: Started},
	}
	redigoWorker = []Helper{
		{In: redigo.funcs("(*conn).*"), On: OnWrite, Tie: Started, Phase: &Rule{Kind: diagnose.NetWrite, What: whatRedisWrite}},
		{In: redigo.funcs("(*conn).*"), On: OnRead, Tie: Started},
	}
)

const (
	whatRedisAnswer   = "waiting for Redis's answer"
	whatRedisBlocking = "waiting in a blocking Redis command"
	whatRedisConnect  = "connecting to Redis"
	whatRedisWrite    = "sending a command to Redis"
)

var (
	fixGoRedisDial     = onlyLimit("lower Options.DialTimeout, which applies to each attempt", "")
	fixGoRedisRead     = limit("set Options.ReadTimeout above zero; it applies to each retry", "DialTimeout; since version 9, a context's deadline without ContextTimeoutEnabled")
	fixGoRedisBlocking = limit("if it should not block this long, pass the command a timeout other than 0, and loop", "ReadTimeout")
)

var goRedisRules = libraryRows(
	Rule{Library: "go-redis", In: goRedis.funcs("*"), Protocol: diagnose.Redis, Span: Ends, Honours: diagnose.No, Conn: Exclusive},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, Fix: onlyLimit("lower Options.DialTimeout, which covers the connect and the handshake of each attempt", "")},
	Rule{
		On: OnDial, What: whatRedisConnect, Honours: diagnose.Yes, Fix: fixGoRedisDial,
		Hooks: goRedis.funcs("(*Client).Process", "(*ClusterClient).Process", "(*Ring).Process", "(*Tx).Process", "(*Conn).Process", "(*Pipeline).Exec"),
	},
	Rule{
		In: goRedisPool.funcs("(*ConnPool).queuedNewConn"), On: OnSelect, Kind: diagnose.NetDial, What: whatRedisConnect, Honours: diagnose.Yes,
		Helpers: []Helper{{In: goRedisPool.funcs("(*ConnPool).newConn"), Tie: Started}},
		Fix:     fixGoRedisDial,
	},
	Rule{
		In: goRedisPool.funcs("(*ConnPool).waitTurn"), On: OnSelect,
		Kind: diagnose.PoolWait, What: "waiting for a connection from go-redis's pool", Honours: diagnose.Yes, HeldBy: goRedisPool.funcs("(*Conn).With*", "(*ConnPool).newConn", "(*ConnPool).queuedNewConn"),
		Fix: repair("Close every Conn, and give blocking commands a client of their own"),
	},
	Rule{
		In: Frames{"github.com/redis/go-redis/internal.Sleep", "github.com/go-redis/redis/internal.Sleep"}, On: OnSelect,
		Kind: diagnose.Sleep, What: whatBackoff, Span: Endless, Honours: diagnose.Yes, Fix: limit("lower MaxRetries or MaxRetryBackoff", ""),
	},
	Rule{In: goRedis.funcs("(*baseClient).initConn"), On: OnRead, What: "waiting for Redis to accept the session", Fix: fixGoRedisRead},
	Rule{
		In: goRedis.funcs("(*PubSub).Receive*"), On: OnRead, What: "waiting for a message on a Redis subscription", Span: Endless, Conn: AloneIfUnseen,
		Fix: limit("if it should not be silent this long, use PubSub.Channel, which pings the server", ""),
	},
	Rule{In: goRedisBlocking, On: OnRead, What: whatRedisBlocking, Span: Endless, Fix: fixGoRedisBlocking},
	Rule{
		In: goRedisV8Watch, With: goRedisBlocking, On: OnSelect,
		Kind: diagnose.NetRead, What: whatRedisBlocking, Span: Endless, Honours: diagnose.Yes, Helpers: goRedisV8Worker, Fix: fixGoRedisBlocking,
	},
	Rule{
		In: goRedisV8Watch, On: OnSelect, Kind: diagnose.NetRead, What: whatRedisAnswer, Honours: diagnose.Yes, Helpers: goRedisV8Worker,
		Fix: limit("give the call a context with a deadline", ""),
	},
	Rule{On: OnRead, What: whatRedisAnswer, Fix: fixGoRedisRead},
	Rule{
		On: OnWrite, What: whatRedisWrite, Conn: AloneIfUnseen,
		Fix: limit("set Options.WriteTimeout above zero", "since version 9, a context's deadline without ContextTimeoutEnabled"),
	},
	Rule{
		In: goRedis.funcs("(*Pipeline).Exec"), On: OnWaitGroup, Kind: diagnose.NetRead, What: "waiting for the nodes of a Redis pipeline to answer", Fix: fixGoRedisRead,
		Helpers: []Helper{{In: goRedis.funcs("*"), On: OnSocket, Tie: Started}},
	},
)

// In redigo the command is an argument, so a stack does not tell GET from BLPOP.
var redigoRules = libraryRows(
	Rule{Library: "redigo", In: redigo.funcs("*"), Protocol: diagnose.Redis, Span: Ends, Honours: diagnose.No, Conn: Exclusive},
	Rule{On: OnDial, What: whatRedisConnect, Honours: diagnose.Yes, Fix: limit("pass DialConnectTimeout", "")},
	Rule{
		In: redigo.funcs("DialContext"), On: OnReceive, Kind: diagnose.NetRead, Protocol: diagnose.TLS, What: whatTLS,
		Helpers: []Helper{{In: redigo.funcs("DialContext"), On: OnSocket, Tie: Started}},
		Fix:     limit("pass DialTLSHandshakeTimeout above zero", "the context and DialConnectTimeout"),
	},
	Rule{
		In: redigo.funcs("(*Pool).waitVacantConn"), On: OnChannel,
		Kind: diagnose.PoolWait, What: "waiting for a connection from redigo's pool", Honours: diagnose.Yes, HeldBy: redigo.funcs("(*activeConn).*"),
		Fix: repair("Close every connection that is taken from the pool, with defer"),
	},
	Rule{
		In: redigo.funcs("(*conn).DoContext"), On: OnSelect, Kind: diagnose.NetRead, What: whatRedisAnswer, Span: EndsUnlessPoll, Honours: diagnose.Yes, Helpers: redigoWorker,
		Fix: limit("give the call a context with a deadline", ""),
	},
	Rule{
		In: redigo.funcs("(*conn).ReceiveContext"), On: OnSelect, Kind: diagnose.NetRead, What: whatStream, Span: Endless, Honours: diagnose.Yes, Helpers: redigoWorker, Conn: AloneIfUnseen,
		Fix: limit("if it should not be silent this long, give the call a context with a deadline", ""),
	},
	Rule{
		In: redigo.funcs("(*conn).Do"), On: OnRead, What: whatRedisAnswer, Span: EndsUnlessPoll,
		Fix: limit("dial with DialReadTimeout", "DialConnectTimeout"),
	},
	Rule{
		On: OnRead, What: whatStream, Span: Endless, Conn: AloneIfUnseen,
		Fix: limit("if it should not be silent this long, pass a timeout to ReceiveWithTimeout or DoWithTimeout", ""),
	},
	Rule{On: OnWrite, What: whatRedisWrite, Conn: AloneIfUnseen, Fix: limit("dial with DialWriteTimeout", "DialReadTimeout")},
)
