package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	kafkaGo = packages{"github.com/segmentio/kafka-go"}
	sarama  = packages{"github.com/IBM/sarama", "github.com/Shopify/sarama"}
	franz   = packages{"github.com/twmb/franz-go/pkg/kgo"}
)

const (
	whatKafkaAnswer  = "waiting for a Kafka broker's answer"
	whatKafkaAck     = "waiting for Kafka to acknowledge messages"
	whatKafkaRecords = "waiting for Kafka messages"
)

var (
	fixKafkaConsumer = limit("if the topic should not be silent this long, check the group's lag and assignments", "")
	fixKafkaDial     = limit("set Dialer.Timeout, which covers the connect and the TLS handshake", "")
	fixKafkaConn     = limit("call Conn.SetDeadline before each operation", "Dialer.Timeout and the dial's context")
)

var kafkaGoRules = libraryRows(
	Rule{Library: "kafka-go", Protocol: diagnose.Kafka, Span: Ends, Honours: diagnose.Yes, Conn: Shared},
	Rule{In: kafkaGo.funcs("(*Dialer).*"), On: OnDial, What: "connecting to a Kafka broker", Fix: fixKafkaDial},
	Rule{
		In: kafkaGo.funcs("(*Dialer).connectTLS"), On: OnSelect, Kind: diagnose.NetRead, Protocol: diagnose.TLS, What: whatTLS, Conn: Exclusive, Fix: fixKafkaDial,
		Helpers: []Helper{{In: kafkaGo.funcs("(*Dialer).connectTLS"), On: OnSocket, Tie: Started}},
	},
	Rule{
		In: kafkaGo.funcs("(*Dialer).authenticateSASL"), On: OnSocket, What: "waiting for a Kafka broker to accept the login", Honours: diagnose.No, Conn: Exclusive,
		Fix: limit("have Dialer.DialFunc start a timer that closes the connection, and stop it when Dial returns", "Dialer.Timeout and the dial's context"),
	},
	Rule{
		In: kafkaGo.funcs("(*Conn).ReadBatch*", "(*Batch).*"), On: OnRead,
		What: whatKafkaRecords, Span: Endless, Honours: diagnose.No, Conn: AloneIfUnseen, Fix: fixKafkaConn,
	},
	Rule{In: kafkaGo.funcs("(*Conn).*"), On: OnRead, What: whatKafkaAnswer, Honours: diagnose.No, Conn: AloneIfUnseen, Fix: fixKafkaConn},
	Rule{In: kafkaGo.funcs("(*Conn).*"), On: OnWrite, What: "sending to a Kafka broker", Honours: diagnose.No, Conn: AloneIfUnseen, Fix: fixKafkaConn},
	Rule{
		In: kafkaGo.funcs("(*Reader).FetchMessage", "(*ConsumerGroup).Next", "(*Client).Fetch", "(*Client).JoinGroup"), On: OnChannel,
		Kind: diagnose.NetRead, What: whatKafkaRecords, Span: Endless, Fix: fixKafkaConsumer,
	},
	Rule{
		In: kafkaGo.funcs("(*Reader).CommitMessages"), On: OnChannel, Kind: diagnose.NetRead, What: "waiting for Kafka to commit offsets",
		Fix: limit("give CommitMessages a context with a deadline", ""),
	},
	Rule{
		In: kafkaGo.funcs("(*Writer).WriteMessages"), On: OnChannel, Kind: diagnose.NetRead, What: whatKafkaAck,
		Fix: limit("give WriteMessages a context with a deadline; the messages may still be written after it", "WriteTimeout, which applies to each of MaxAttempts"),
	},
	Rule{
		In: kafkaGo.funcs("(*Transport).RoundTrip", "(*Dialer).Lookup*"), On: OnChannel, Kind: diagnose.NetRead, What: whatKafkaAnswer,
		Fix: limit("give the call a context with a deadline", ""),
	},
)

var saramaRules = libraryRows(
	Rule{Library: "sarama", Protocol: diagnose.Kafka, Kind: diagnose.NetRead, Span: Ends, Honours: diagnose.No, Conn: Shared},
	Rule{In: sarama.funcs("(*Broker).responseReceiver", "(*client).backgroundMetadataUpdater", "(*brokerConsumer).*"), Span: Plumbing},
	Rule{
		In: sarama.funcs("(*syncProducer).SendMessage", "(*syncProducer).SendMessages"), On: OnChannel, What: whatKafkaAck,
		Fix: onlyLimit("lower Net.ReadTimeout, which applies to each of Producer.Retry.Max attempts", "Producer.Timeout, which the broker enforces"),
	},
	Rule{
		In: sarama.funcs("(*syncProducer).SendMessageContext", "(*syncProducer).SendMessagesContext"), On: OnChannel, What: whatKafkaAck, Honours: diagnose.Yes,
		Fix: limit("give the call a context with a deadline; the message may still be written after it", "Producer.Timeout, which the broker enforces"),
	},
	Rule{
		In: sarama.funcs("(*client).*", "(*Broker).*"), On: OnChannel | OnRead, What: whatKafkaAnswer,
		Helpers: []Helper{{In: sarama.funcs("(*Broker).responseReceiver"), On: OnRead, Tie: SameReceiver}},
		Fix:     onlyLimit("lower Net.ReadTimeout, which applies to each broker and retry", "Net.DialTimeout"),
	},
	// Consume makes requests too, which the row above has.
	Rule{
		In: sarama.funcs("(*consumerGroup).Consume"), On: OnChannel, What: "consuming in a Kafka group", Span: Endless, Honours: diagnose.Yes,
		Fix: fixKafkaConsumer,
	},
	Rule{In: sarama.funcs("(*Broker).*"), On: OnWrite, Kind: diagnose.NetWrite, What: "sending to a Kafka broker", Fix: onlyLimit("lower Net.WriteTimeout", "")},
)

var franzRules = libraryRows(
	Rule{Library: "franz-go", Protocol: diagnose.Kafka, Kind: diagnose.NetRead, Span: Ends, Honours: diagnose.Yes, Conn: Shared},
	Rule{In: franz.funcs("(*source).*", "(*groupConsumer).manage"), Span: Plumbing},
	Rule{In: franz.funcs("(*Client).PollRecords"), On: OnChannel, What: whatKafkaRecords, Span: Endless, Fix: fixKafkaConsumer},
	Rule{
		In: franz.funcs("(*Client).produce"), On: OnChannel, Kind: diagnose.NetWrite, What: "waiting for room in franz-go's buffer of unacknowledged records",
		Fix: limit("give Produce a context with a deadline", ""),
	},
	Rule{
		In: franz.funcs("(*Client).ProduceSync"), On: OnWaitGroup | OnChannel, What: whatKafkaAck, Honours: diagnose.NotKnown,
		Fix: repair("add AllowIdempotentProduceCancellation, without which no deadline fails a record that is in flight; producing it again risks a duplicate"),
	},
	Rule{In: franz.funcs("(*Client).Flush"), On: OnChannel, What: whatKafkaAck, Fix: limit("give Flush a context with a deadline", "")},
	Rule{
		In: franz.funcs("(*broker).waitResp", "(*Client).Request*", "(*Client).CommitOffsetsSync"), On: OnChannel | OnWaitGroup, What: whatKafkaAnswer,
		Fix: limit("give the call a context with a deadline", "RequestTimeoutOverhead, which applies to each attempt"),
	},
)
