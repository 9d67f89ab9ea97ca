package diagnose

var (
	amqp      = packages{"github.com/rabbitmq/amqp091-go", "github.com/streadway/amqp"}
	nats      = packages{"github.com/nats-io/nats.go"}
	jetStream = packages{"github.com/nats-io/nats.go/jetstream"}

	amqpReader = []helper{{in: amqp.funcs("(*Connection).reader"), link: anyOne}}
	natsReader = []helper{{in: nats.funcs("(*Conn).readLoop"), link: sameReceiver}}
)

const (
	whatAMQPConfirm = "waiting for the AMQP broker to confirm a message"
	whatNATSReply   = "waiting for the reply to a NATS request"
	whatNATSMessage = "waiting for a message on a NATS subscription"
	whatNATSFlush   = "waiting for the NATS server to confirm a flush"

	fixAMQPConnect = "set Config.Dial to amqp.DefaultDial(timeout), which covers the connect and the handshake; a Dial function of your own must set a deadline itself"
	fixNATSConnect = "lower the nats.Timeout option, which covers the connect and the handshake with each server"
)

var amqpRules = libraryRows(
	rule{library: "amqp091", in: amqp.funcs("*"), protocol: AMQP, span: ends, honours: No, conn: shared},
	rule{over: "crypto/tls", protocol: TLS, conn: exclusive, fix: fixAMQPConnect},
	rule{on: onDial, what: "connecting to an AMQP broker", fix: fixAMQPConnect},
	rule{
		in: amqp.funcs("(*Connection).open"), on: onChannel, kind: NetRead, what: "waiting for the AMQP broker to accept the session", fix: fixAMQPConnect,
		helpers: []helper{{in: amqp.funcs("(*Connection).reader"), link: started}},
	},
	rule{
		on: onWrite, what: "sending to the AMQP broker",
		fix: "PublishWithContext checks its context only before it starts. A broker short of memory or disk stops reading: watch Connection.NotifyBlocked, and call CloseDeadline from a timer",
	},
	rule{
		in: amqp.funcs("(*DeferredConfirmation).WaitContext"), on: onChannel, kind: NetRead, what: whatAMQPConfirm, honours: Yes, helpers: amqpReader,
		fix: "give WaitContext a deadline; a broker short of memory or disk confirms nothing, which Connection.NotifyBlocked reports",
	},
	rule{
		in: amqp.funcs("(*DeferredConfirmation).Wait"), on: onChannel, kind: NetRead, what: whatAMQPConfirm, helpers: amqpReader,
		fix: "use WaitContext with a deadline",
	},
	rule{
		in: amqp.funcs("(*Channel).call", "(*Connection).call"), on: onChannel, kind: NetRead, what: "waiting for the AMQP broker's answer", helpers: amqpReader,
		fix: "these calls have no timeout: Config.Heartbeat ends them if the broker is dead, and CloseDeadline in any case. Keep receiving from every Notify channel, since a full one stops all answers",
	},
)

var natsRules = libraryRows(
	rule{library: "NATS", in: nats.funcs("*"), protocol: NATS, span: ends, honours: No, conn: shared},
	rule{over: "crypto/tls", protocol: TLS, fix: fixNATSConnect},
	rule{on: onDial, what: "connecting to a NATS server", fix: fixNATSConnect},
	rule{in: nats.funcs("(*Conn).processConnectInit"), on: onSocket, what: "waiting for the NATS server to accept the session", fix: fixNATSConnect},
	rule{on: onWrite, what: "sending to the NATS server", fix: "set the nats.FlusherTimeout option above zero; nats.Timeout covers only the connect"},
	rule{
		in: nats.funcs("(*Conn).requestWithContext"), on: onChannel, kind: NetRead, what: whatNATSReply, honours: Yes, helpers: natsReader,
		fix: "give the context a deadline, and look at the responder; the nats.Timeout option covers only the connect, and pings notice only a dead server",
	},
	rule{
		in: nats.funcs("(*Conn).request"), on: onChannel, kind: NetRead, what: whatNATSReply, helpers: natsReader,
		fix: "pass Request a shorter timeout, or use RequestWithContext, and look at the responder",
	},
	rule{
		in: nats.funcs("(*Conn).FlushWithContext"), on: onChannel, kind: NetRead, what: whatNATSFlush, honours: Yes, helpers: natsReader,
		fix: "give the context a shorter deadline",
	},
	rule{
		in: nats.funcs("(*Conn).FlushTimeout"), on: onChannel, kind: NetRead, what: whatNATSFlush, helpers: natsReader,
		fix: "pass FlushTimeout a shorter timeout",
	},
	rule{
		in: nats.funcs("(*Subscription).NextMsgWithContext"), on: onChannel, kind: NetRead, what: whatNATSMessage, span: endless, honours: Yes,
		fix: "if the subject should not be silent this long, give the context a deadline",
	},
	rule{
		in: append(nats.funcs("(*Subscription).NextMsg", "(*Subscription).Fetch*"), jetStream.funcs("(*pullSubscription).Next", "(*pullConsumer).Next", "(*orderedConsumer).Next")...),
		on: onChannel, kind: NetRead, what: whatNATSMessage, span: endless, honours: NotKnown,
		fix: "if the subject should not be silent this long, pass a shorter timeout or maximum wait",
	},
)
