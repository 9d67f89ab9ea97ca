package diagnose

var (
	goRedis     = packages{"github.com/redis/go-redis", "github.com/go-redis/redis"}
	goRedisPool = packages{"github.com/redis/go-redis/internal/pool", "github.com/go-redis/redis/internal/pool"}
	redigo      = packages{"github.com/gomodule/redigo/redis", "github.com/garyburd/redigo/redis"}

	goRedisBlocking = goRedis.funcs("cmdable.BL*", "cmdable.BR*", "cmdable.BZ*", "cmdable.XRead*", "cmdable.Wait*", "cmdable.TSRead*")
	// Given a context that can end, version 8 runs the command on another goroutine, and watches.
	goRedisV8Watch  = frames{"github.com/go-redis/redis.(*baseClient).withConn"}
	goRedisV8Worker = []helper{
		{in: goRedisV8Watch, on: onWrite, link: started, phase: &rule{kind: NetWrite, what: whatRedisWrite}},
		{in: goRedisV8Watch, on: onRead, link: started},
	}
	redigoWorker = []helper{
		{in: redigo.funcs("(*conn).*"), on: onWrite, link: started, phase: &rule{kind: NetWrite, what: whatRedisWrite}},
		{in: redigo.funcs("(*conn).*"), on: onRead, link: started},
	}
)

const (
	whatRedisAnswer   = "waiting for Redis's answer"
	whatRedisBlocking = "waiting in a blocking Redis command"
	whatRedisConnect  = "connecting to Redis"
	whatRedisWrite    = "sending a command to Redis"

	fixGoRedisDial     = "lower Options.DialTimeout, which applies to each attempt, or give the context a deadline"
	fixGoRedisRead     = "set Options.ReadTimeout above zero (it applies to each retry). Since version 9, a context's deadline counts only with ContextTimeoutEnabled, and a cancel never does"
	fixGoRedisBlocking = "if it should not block this long, pass the command a timeout other than 0, and loop: ReadTimeout does not apply to blocking commands"
)

var goRedisRules = libraryRows(
	rule{library: "go-redis", in: goRedis.funcs("*"), protocol: Redis, span: ends, honours: No, conn: exclusive},
	rule{over: "crypto/tls", protocol: TLS, fix: "lower Options.DialTimeout, which covers the connect and the handshake of each attempt"},
	rule{
		on: onDial, what: whatRedisConnect, honours: Yes, fix: fixGoRedisDial,
		hooks: goRedis.funcs("(*Client).Process", "(*ClusterClient).Process", "(*Ring).Process", "(*Tx).Process", "(*Conn).Process", "(*Pipeline).Exec"),
	},
	rule{
		in: goRedisPool.funcs("(*ConnPool).queuedNewConn"), on: onSelect, kind: NetDial, what: whatRedisConnect, honours: Yes,
		helpers: []helper{{in: goRedisPool.funcs("(*ConnPool).newConn"), link: started}},
		fix:     fixGoRedisDial,
	},
	rule{
		in: goRedisPool.funcs("(*ConnPool).waitTurn"), on: onSelect,
		kind: PoolWait, what: "waiting for a connection from go-redis's pool", honours: Yes, heldBy: goRedisPool.funcs("(*Conn).With*", "(*ConnPool).newConn", "(*ConnPool).queuedNewConn"),
		fix: "lower Options.PoolTimeout or give the context a deadline; give blocking commands a client of their own, and Close every Conn",
	},
	rule{
		in: frames{"github.com/redis/go-redis/internal.Sleep", "github.com/go-redis/redis/internal.Sleep"}, on: onSelect,
		kind: Sleep, what: whatBackoff, span: endless, honours: Yes, fix: "give the context a deadline, or lower MaxRetries and MaxRetryBackoff",
	},
	rule{in: goRedis.funcs("(*baseClient).initConn"), on: onRead, what: "waiting for Redis to accept the session", fix: "DialTimeout ends at the connect: " + fixGoRedisRead},
	rule{
		in: goRedis.funcs("(*PubSub).Receive*"), on: onRead, what: "waiting for a message on a Redis subscription", span: endless, conn: aloneIfUnseen,
		fix: "if it should not be silent this long, use PubSub.Channel, which pings the server, or ReceiveTimeout; Close the PubSub to end the wait",
	},
	rule{in: goRedisBlocking, on: onRead, what: whatRedisBlocking, span: endless, fix: fixGoRedisBlocking},
	rule{
		in: goRedisV8Watch, with: goRedisBlocking, on: onSelect,
		kind: NetRead, what: whatRedisBlocking, span: endless, honours: Yes, helpers: goRedisV8Worker, fix: fixGoRedisBlocking,
	},
	rule{
		in: goRedisV8Watch, on: onSelect, kind: NetRead, what: whatRedisAnswer, honours: Yes, helpers: goRedisV8Worker,
		fix: "give the context a deadline, or set Options.ReadTimeout above zero (it applies to each retry)",
	},
	rule{on: onRead, what: whatRedisAnswer, fix: fixGoRedisRead},
	rule{
		on: onWrite, what: whatRedisWrite, conn: aloneIfUnseen,
		fix: "set Options.WriteTimeout above zero. Since version 9, a context's deadline counts only with ContextTimeoutEnabled, and a cancel never does",
	},
	rule{
		in: goRedis.funcs("(*Pipeline).Exec"), on: onWaitGroup, kind: NetRead, what: "waiting for the nodes of a Redis pipeline to answer", fix: fixGoRedisRead,
		helpers: []helper{{in: goRedis.funcs("*"), on: onSocket, link: started}},
	},
)

// In redigo the command is an argument, so a stack does not tell GET from BLPOP.
var redigoRules = libraryRows(
	rule{library: "redigo", in: redigo.funcs("*"), protocol: Redis, span: ends, honours: No, conn: exclusive},
	rule{on: onDial, what: whatRedisConnect, honours: Yes, fix: "pass DialConnectTimeout, or use DialContext with a deadline"},
	rule{
		in: redigo.funcs("DialContext"), on: onReceive, kind: NetRead, protocol: TLS, what: whatTLS,
		helpers: []helper{{in: redigo.funcs("DialContext"), on: onSocket, link: started}},
		fix:     "pass DialTLSHandshakeTimeout above zero; the context and DialConnectTimeout end at the connect",
	},
	rule{
		in: redigo.funcs("(*Pool).waitVacantConn"), on: onChannel,
		kind: PoolWait, what: "waiting for a connection from redigo's pool", honours: Yes, heldBy: redigo.funcs("(*activeConn).*"),
		fix: "use Pool.GetContext with a deadline, since Get waits for ever when Wait is set, and Close every connection taken",
	},
	rule{
		in: redigo.funcs("(*conn).DoContext"), on: onSelect, kind: NetRead, what: whatRedisAnswer, span: endsUnlessPoll, honours: Yes, helpers: redigoWorker,
		fix: "give the context a deadline, or dial with DialReadTimeout",
	},
	rule{
		in: redigo.funcs("(*conn).ReceiveContext"), on: onSelect, kind: NetRead, what: whatStream, span: endless, honours: Yes, helpers: redigoWorker, conn: aloneIfUnseen,
		fix: "if it should not be silent this long, give the context a deadline",
	},
	rule{
		in: redigo.funcs("(*conn).Do"), on: onRead, what: whatRedisAnswer, span: endsUnlessPoll,
		fix: "dial with DialReadTimeout, or call redis.DoContext with a deadline; by default there is no read timeout, and DialConnectTimeout covers only the connect",
	},
	rule{
		on: onRead, what: whatStream, span: endless, conn: aloneIfUnseen,
		fix: "if it should not be silent this long, pass a timeout to ReceiveWithTimeout or DoWithTimeout, and Ping a subscription",
	},
	rule{on: onWrite, what: whatRedisWrite, conn: aloneIfUnseen, fix: "dial with DialWriteTimeout; DialReadTimeout does not cover a write"},
)
