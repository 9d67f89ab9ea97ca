package diagnose

// A Kind is what a goroutine waits for.
type Kind string

// The kinds of wait; docs/kinds.md explains each.
const (
	NetRead     Kind = "net-read"
	NetWrite    Kind = "net-write"
	NetDial     Kind = "net-dial"
	DNS         Kind = "dns"
	PoolWait    Kind = "pool-wait"
	Lock        Kind = "lock"
	WaitGroup   Kind = "waitgroup"
	Cond        Kind = "cond"
	ChanSend    Kind = "chan-send"
	ChanReceive Kind = "chan-receive"
	Select      Kind = "select"
	Sleep       Kind = "sleep"
	Busy        Kind = "busy"
	Subprocess  Kind = "subprocess"
	FileIO      Kind = "file-io"
	Cgo         Kind = "cgo"
	Unknown     Kind = "unknown"
)

// A Protocol is what is spoken on the connection behind a wait. It is empty when unknown.
type Protocol string

// The protocols that rules recognise. TLS means the handshake.
const (
	HTTP      Protocol = "http"
	HTTP2     Protocol = "http2"
	GRPC      Protocol = "grpc"
	TLS       Protocol = "tls"
	Postgres  Protocol = "postgres"
	MySQL     Protocol = "mysql"
	Redis     Protocol = "redis"
	MongoDB   Protocol = "mongodb"
	Kafka     Protocol = "kafka"
	AMQP      Protocol = "amqp"
	NATS      Protocol = "nats"
	SSH       Protocol = "ssh"
	SMTP      Protocol = "smtp"
	RPC       Protocol = "rpc"
	WebSocket Protocol = "websocket"
)

// An Answer is yes, no or unknown.
type Answer string

// The values of Finding.HonoursContext.
const (
	Yes      Answer = "yes"
	No       Answer = "no"
	NotKnown Answer = "unknown"
)
