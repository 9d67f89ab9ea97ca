package diagnose

var (
	mongo         = packages{"go.mongodb.org/mongo-driver/mongo"}
	mongoTopology = packages{"go.mongodb.org/mongo-driver/x/mongo/driver/topology"}
)

const fixMongoOperation = "give the context a deadline, or set the client's Timeout (timeoutMS); ConnectTimeout and ServerSelectionTimeout do not cover an operation under way"

var mongoRules = libraryRows(
	rule{library: "MongoDB driver", in: mongoTopology.funcs("*"), protocol: MongoDB, span: ends, honours: Yes, conn: exclusive},
	rule{in: mongoTopology.funcs("(*Server).update", "(*rttMonitor).*"), span: plumbing},
	rule{
		in: mongoTopology.funcs("(*Topology).SelectServer"), on: onSelect, kind: NetDial, what: "waiting for a suitable MongoDB server to be reachable",
		fix: "lower ServerSelectionTimeout or give the context a deadline; the error then says what is wrong with each host",
	},
	rule{
		in: mongoTopology.funcs("(*pool).checkOut"), on: onSelect,
		kind: PoolWait, what: "waiting for a free or a new MongoDB connection", heldBy: mongoTopology.funcs("(*Connection).*"),
		helpers: []helper{{
			in: mongoTopology.funcs("(*pool).createConnections"), with: mongoTopology.funcs("(*connection).connect"), link: sameReceiver,
			phase: &rule{kind: NetDial, what: "waiting for a new connection to MongoDB", fix: "lower ConnectTimeout, or give the context a deadline"},
		}},
		fix: "give the context a deadline or set the client's Timeout; each open change stream holds a connection while it waits, so leave room for them in MaxPoolSize",
	},
	rule{
		with: mongo.funcs("(*ChangeStream).Next", "(*ChangeStream).TryNext"), on: onRead, what: "waiting for the next MongoDB change", span: endless,
		fix: "if it should not be silent this long, give Next a context with a deadline",
	},
	// A tailable cursor waits here by design.
	rule{with: mongo.funcs("(*Cursor).Next"), on: onRead, what: "waiting for a MongoDB cursor's next batch", span: endsUnlessPoll, fix: fixMongoOperation},
	rule{on: onRead, what: "waiting for MongoDB's answer", fix: fixMongoOperation},
	rule{on: onWrite, what: "sending a command to MongoDB", fix: fixMongoOperation},
)
