package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	amqp      = packages{"github.com/rabbitmq/amqp091-go", "github.com/streadway/amqp"}
	nats      = packages{"github.com/nats-io/nats.go"}
	jetStream = packages{"github.com/nats-io/nats.go/jetstream"}

	amqpReader = []Helper{{In: amqp.funcs("(*Connection).reader"), Tie: AnyOne}}
	natsReader = []Helper{{In: nats.funcs("(*Conn).readLoop"), Tie: SameReceiver}}
)

const (
	whatAMQPConfirm = "waiting for the AMQP broker to confirm a message"
	whatNATSReply   = "waiting for the reply to a NATS request"
	whatNATSMessage = "waiting for a message on a NATS subscription"
	whatNATSFlush   = "waiting for the NATS server to confirm a flush"
)

var (
	fixAMQPConnect = onlyLimit("set Config.Dial to amqp.DefaultDial(timeout), which covers the connect and the handshake", "")
	fixNATSConnect = onlyLimit("lower the nats.Timeout option, which covers the connect and the handshake with each server", "")
)

var amqpRules = libraryRows(
	Rule{Library: "amqp091", In: amqp.funcs("*"), Protocol: diagnose.AMQP, Span: Ends, Honours: diagnose.No, Conn: Shared},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, Conn: Exclusive, Fix: fixAMQPConnect},
	Rule{On: OnDial, What: "connecting to an AMQP broker", Fix: fixAMQPConnect},
	Rule{
		In: amqp.funcs("(*Connection).open"), On: OnChannel, Kind: diagnose.NetRead, What: "waiting for the AMQP broker to accept the session", Fix: fixAMQPConnect,
		Helpers: []Helper{{In: amqp.funcs("(*Connection).reader"), Tie: Started}},
	},
	Rule{
		On: OnWrite, What: "sending to the AMQP broker",
		Fix: limit("call Connection.CloseDeadline from a timer; Connection.NotifyBlocked tells when a broker short of memory or disk stops reading", "PublishWithContext's context"),
	},
	Rule{
		In: amqp.funcs("(*DeferredConfirmation).WaitContext"), On: OnChannel, Kind: diagnose.NetRead, What: whatAMQPConfirm, Honours: diagnose.Yes, Helpers: amqpReader,
		Fix: limit("give WaitContext a context with a deadline", ""),
	},
	Rule{
		In: amqp.funcs("(*DeferredConfirmation).Wait"), On: OnChannel, Kind: diagnose.NetRead, What: whatAMQPConfirm, Helpers: amqpReader,
		Fix: limit("use WaitContext with a deadline", ""),
	},
	Rule{
		In: amqp.funcs("(*Connection).Close", "(*Connection).CloseDeadline"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for the AMQP broker to confirm the close", Helpers: amqpReader,
		Fix: onlyLimit("keep the net.Conn that Config.Dial returns, and close it from a timer", "a second call of CloseDeadline"),
	},
	Rule{
		In: amqp.funcs("(*Channel).call", "(*Connection).call"), On: OnChannel, Kind: diagnose.NetRead, What: "waiting for the AMQP broker's answer", Helpers: amqpReader,
		Fix: onlyLimit("keep the net.Conn that Config.Dial returns, and close it from a timer; and receive from every Notify channel, since a full one stops all answers", "CloseDeadline and Config.Heartbeat, while the broker still sends heartbeats"),
	},
)

var natsRules = libraryRows(
	Rule{Library: "NATS", In: nats.funcs("*"), Protocol: diagnose.NATS, Span: Ends, Honours: diagnose.No, Conn: Shared},
	Rule{Over: "crypto/tls", Protocol: diagnose.TLS, Fix: fixNATSConnect},
	Rule{On: OnDial, What: "connecting to a NATS server", Fix: fixNATSConnect},
	Rule{In: nats.funcs("(*Conn).processConnectInit"), On: OnSocket, What: "waiting for the NATS server to accept the session", Fix: fixNATSConnect},
	Rule{On: OnWrite, What: "sending to the NATS server", Fix: limit("set the nats.FlusherTimeout option above zero", "nats.Timeout")},
	Rule{
		In: nats.funcs("(*Conn).requestWithContext"), On: OnChannel, Kind: diagnose.NetRead, What: whatNATSReply, Honours: diagnose.Yes, Helpers: natsReader,
		Fix: limit("give the call a context with a deadline", "the nats.Timeout option, and pings"),
	},
	Rule{
		In: nats.funcs("(*Conn).request"), On: OnChannel, Kind: diagnose.NetRead, What: whatNATSReply, Helpers: natsReader,
		Fix: onlyLimit("pass Request a shorter timeout", ""),
	},
	Rule{
		In: nats.funcs("(*Conn).FlushWithContext"), On: OnChannel, Kind: diagnose.NetRead, What: whatNATSFlush, Honours: diagnose.Yes, Helpers: natsReader,
		Fix: limit("give the context a shorter deadline", ""),
	},
	Rule{
		In: nats.funcs("(*Conn).FlushTimeout"), On: OnChannel, Kind: diagnose.NetRead, What: whatNATSFlush, Helpers: natsReader,
		Fix: onlyLimit("pass FlushTimeout a shorter timeout", ""),
	},
	Rule{
		In: nats.funcs("(*Subscription).NextMsgWithContext"), On: OnChannel, Kind: diagnose.NetRead, What: whatNATSMessage, Span: Endless, Honours: diagnose.Yes,
		Fix: limit("if the subject should not be silent this long, give the call a context with a deadline", ""),
	},
	Rule{
		In: append(nats.funcs("(*Subscription).NextMsg", "(*Subscription).Fetch*"), jetStream.funcs("(*pullSubscription).Next", "(*pullConsumer).Next", "(*orderedConsumer).Next")...),
		On: OnChannel, Kind: diagnose.NetRead, What: whatNATSMessage, Span: Endless, Honours: diagnose.NotKnown,
		Fix: limit("if the subject should not be silent this long, pass a shorter timeout or maximum wait", ""),
	},
)
