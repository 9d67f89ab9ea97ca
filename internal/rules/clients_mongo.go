package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	mongo         = packages{"go.mongodb.org/mongo-driver/mongo"}
	mongoTopology = packages{"go.mongodb.org/mongo-driver/x/mongo/driver/topology"}
)

var fixMongoOperation = limit("give the call a context with a deadline", "ConnectTimeout and ServerSelectionTimeout")

var mongoRules = libraryRows(
	Rule{Library: "MongoDB driver", In: mongoTopology.funcs("*"), Protocol: diagnose.MongoDB, Span: Ends, Honours: diagnose.Yes, Conn: Exclusive},
	Rule{In: mongoTopology.funcs("(*Server).update", "(*rttMonitor).*"), Span: Plumbing},
	Rule{
		In: mongoTopology.funcs("(*Topology).SelectServer"), On: OnSelect, Kind: diagnose.NetDial, What: "waiting for a suitable MongoDB server to be reachable",
		Fix: onlyLimit("lower ServerSelectionTimeout; the error then says what is wrong with each host", ""),
	},
	Rule{
		In: mongoTopology.funcs("(*pool).checkOut"), On: OnSelect,
		Kind: diagnose.PoolWait, What: "waiting for a free or a new MongoDB connection", HeldBy: mongoTopology.funcs("(*Connection).*"),
		Helpers: []Helper{{
			In: mongoTopology.funcs("(*pool).createConnections"), With: mongoTopology.funcs("(*connection).connect"), Tie: SameReceiver,
			Phase: &Rule{Kind: diagnose.NetDial, What: "waiting for a new connection to MongoDB", Fix: limit("give the call a context with a deadline", "")},
		}},
		Fix: repair("raise MaxPoolSize to leave room for each open change stream, which holds a connection while it waits"),
	},
	Rule{
		With: mongo.funcs("(*ChangeStream).Next", "(*ChangeStream).TryNext"), On: OnRead, What: "waiting for the next MongoDB change", Span: Endless,
		Fix: limit("if it should not be silent this long, give Next a context with a deadline", ""),
	},
	// A tailable cursor waits here by design.
	Rule{
		With: mongo.funcs("(*Cursor).Next"), On: OnRead, What: "waiting for a MongoDB cursor's next batch", Span: EndsUnlessPoll,
		Fix: limit("give Next a context with a deadline", "in version 1, the client's Timeout"),
	},
	Rule{
		With: mongo.funcs("(*Cursor).All"), On: OnRead, What: "waiting for a MongoDB cursor's next batch", Honours: diagnose.NotKnown,
		Fix: limit("read the cursor with Next and a context with a deadline, in place of All", "the client's Timeout; All's context if the server is frozen, since All then closes the cursor with none"),
	},
	Rule{On: OnRead, What: "waiting for MongoDB's answer", Fix: fixMongoOperation},
	Rule{On: OnWrite, What: "sending a command to MongoDB", Fix: fixMongoOperation},
)
