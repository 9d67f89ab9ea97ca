package diagnose

var (
	kafkaGo = packages{"github.com/segmentio/kafka-go"}
	sarama  = packages{"github.com/IBM/sarama", "github.com/Shopify/sarama"}
	franz   = packages{"github.com/twmb/franz-go/pkg/kgo"}
)

const (
	whatKafkaAnswer  = "waiting for a Kafka broker's answer"
	whatKafkaAck     = "waiting for Kafka to acknowledge messages"
	whatKafkaRecords = "waiting for Kafka messages"

	fixKafkaConsumer = "if the topic should not be silent this long, check the group's lag and assignments, and wait under a context with a deadline"
	fixKafkaDial     = "set Dialer.Timeout, which covers the connect and the TLS handshake, or give the context a deadline"
	fixKafkaConn     = "call Conn.SetDeadline before each operation: Dialer.Timeout and the dial's context end at the connect"
)

var kafkaGoRules = libraryRows(
	rule{library: "kafka-go", protocol: Kafka, span: ends, honours: Yes, conn: shared},
	rule{in: kafkaGo.funcs("(*Dialer).*"), on: onDial, what: "connecting to a Kafka broker", fix: fixKafkaDial},
	rule{
		in: kafkaGo.funcs("(*Dialer).connectTLS"), on: onSelect, kind: NetRead, protocol: TLS, what: whatTLS, conn: exclusive, fix: fixKafkaDial,
		helpers: []helper{{in: kafkaGo.funcs("(*Dialer).connectTLS"), on: onSocket, link: started}},
	},
	rule{
		in: kafkaGo.funcs("(*Conn).ReadBatch*", "(*Batch).*"), on: onRead,
		what: whatKafkaRecords, span: endless, honours: No, conn: aloneIfUnseen, fix: fixKafkaConn,
	},
	rule{in: kafkaGo.funcs("(*Conn).*"), on: onRead, what: whatKafkaAnswer, honours: No, conn: aloneIfUnseen, fix: fixKafkaConn},
	rule{in: kafkaGo.funcs("(*Conn).*"), on: onWrite, what: "sending to a Kafka broker", honours: No, conn: aloneIfUnseen, fix: fixKafkaConn},
	rule{
		in: kafkaGo.funcs("(*Reader).FetchMessage", "(*ConsumerGroup).Next", "(*Client).Fetch", "(*Client).JoinGroup"), on: onChannel,
		kind: NetRead, what: whatKafkaRecords, span: endless, fix: fixKafkaConsumer,
	},
	rule{
		in: kafkaGo.funcs("(*Reader).CommitMessages"), on: onChannel, kind: NetRead, what: "waiting for Kafka to commit offsets",
		fix: "give CommitMessages a context with a deadline, or set CommitInterval to commit in the background",
	},
	rule{
		in: kafkaGo.funcs("(*Writer).WriteMessages"), on: onChannel, kind: NetRead, what: whatKafkaAck,
		fix: "give WriteMessages a context with a deadline (the messages may still be written); WriteTimeout applies to each of MaxAttempts, and a batch that is not full first waits BatchTimeout",
	},
	rule{
		in: kafkaGo.funcs("(*Transport).RoundTrip", "(*Dialer).Lookup*"), on: onChannel, kind: NetRead, what: whatKafkaAnswer,
		fix: "give the context a deadline, or set Client.Timeout, which is unlimited by default",
	},
)

var saramaRules = libraryRows(
	rule{library: "sarama", protocol: Kafka, kind: NetRead, span: ends, honours: No, conn: shared},
	rule{in: sarama.funcs("(*Broker).responseReceiver", "(*client).backgroundMetadataUpdater", "(*brokerConsumer).*"), span: plumbing},
	rule{
		in: sarama.funcs("(*syncProducer).SendMessage", "(*syncProducer).SendMessages"), on: onChannel, what: whatKafkaAck,
		fix: "lower Net.ReadTimeout, which applies to each of Producer.Retry.Max attempts, or use SendMessageContext where there is one; Producer.Timeout is enforced by the broker, so it needs a live one",
	},
	rule{
		in: sarama.funcs("(*syncProducer).SendMessageContext", "(*syncProducer).SendMessagesContext"), on: onChannel, what: whatKafkaAck, honours: Yes,
		fix: "give the context a deadline (the message may still be written); Producer.Timeout is enforced by the broker, so it needs a live one",
	},
	rule{
		in: sarama.funcs("(*consumerGroup).Consume"), on: onChannel, what: "consuming in a Kafka group", span: endless, honours: Yes,
		fix: fixKafkaConsumer,
	},
	rule{
		in: sarama.funcs("(*client).*", "(*Broker).*"), on: onChannel | onRead, what: whatKafkaAnswer,
		helpers: []helper{{in: sarama.funcs("(*Broker).responseReceiver"), on: onRead, link: sameReceiver}},
		fix:     "lower Net.ReadTimeout, which applies to each broker and retry, and set Metadata.Timeout to bound a whole refresh; Net.DialTimeout covers only the connect",
	},
	rule{in: sarama.funcs("(*Broker).*"), on: onWrite, kind: NetWrite, what: "sending to a Kafka broker", fix: "lower Net.WriteTimeout"},
)

var franzRules = libraryRows(
	rule{library: "franz-go", protocol: Kafka, kind: NetRead, span: ends, honours: Yes, conn: shared},
	rule{in: franz.funcs("(*source).*", "(*groupConsumer).manage"), span: plumbing},
	rule{in: franz.funcs("(*Client).PollRecords"), on: onChannel, what: whatKafkaRecords, span: endless, fix: fixKafkaConsumer},
	rule{
		in: franz.funcs("(*Client).produce"), on: onChannel, kind: NetWrite, what: "waiting for room in franz-go's buffer of unacknowledged records",
		fix: "give Produce a context with a deadline, or use TryProduce; the buffer is full because the brokers do not keep up, and by default records are retried for ever",
	},
	rule{
		in: franz.funcs("(*Client).ProduceSync"), on: onWaitGroup | onChannel, what: whatKafkaAck, honours: NotKnown,
		fix: "a context deadline and RecordDeliveryTimeout fail only records not yet sent; for those in flight add AllowIdempotentProduceCancellation, which risks duplicates if you produce them again",
	},
	rule{in: franz.funcs("(*Client).Flush"), on: onChannel, what: whatKafkaAck, fix: "give Flush a context with a deadline: by default records are retried for ever"},
	rule{
		in: franz.funcs("(*broker).waitResp", "(*Client).Request*", "(*Client).CommitOffsetsSync"), on: onChannel | onWaitGroup, what: whatKafkaAnswer,
		fix: "give the context a deadline; RequestTimeoutOverhead applies to each attempt, and RetryTimeout to the retries",
	},
)
