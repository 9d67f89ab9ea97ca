package rules

import "github.com/stuckdump/stuckdump/diagnose"

var bolt = packages{"go.etcd.io/bbolt", "github.com/boltdb/bolt"}

// lockRules describe the locks of libraries, which the program cannot unlock itself.
var lockRules = []Rule{
	{
		Library: "database/sql", In: Frames{"database/sql.(*Conn).close"}, On: OnLock | OnCond,
		Kind: diagnose.Lock, What: "closing a sql.Conn that still has open Rows, an open Tx or a call under way", Span: Ends, Honours: diagnose.No,
		Fix: repair("close the Conn's Rows and end its Tx before Close, which waits for them"),
	},
	{
		Library: "database/sql", In: Frames{"database/sql.(*Tx).Commit", "database/sql.(*Tx).rollback"}, On: OnLock | OnCond,
		Kind: diagnose.Lock, What: "ending a sql.Tx that still has open Rows or a statement under way", Span: Ends, Honours: diagnose.No,
		Fix: repair("close the transaction's Rows, and let its statements return, before Commit or Rollback"),
	},
	{
		Library: "database/sql", In: sqlCalls, On: OnLock | OnCond,
		Kind: diagnose.Lock, What: "waiting for a database/sql connection that another call is using", Span: Ends, Honours: diagnose.No,
		Fix: repair("use a Conn, a Tx and their Rows from one goroutine at a time, and give the other call a timeout"),
	},
	{
		Library: "log", On: OnLock, What: "waiting for a logger that is blocked in another write",
		In: Frames{
			"log.(*Logger).output", "log.(*Logger).Output", "log/slog.(*commonHandler).handle",
			"go.uber.org/zap/zapcore.(*lockedWriteSyncer).*", "github.com/sirupsen/logrus.(*MutexWrap).Lock",
		},
		Fix: repair("make sure that the log's output is being read, and that its writer never logs"),
	},
	{
		Library: "crypto/tls", In: Frames{"crypto/tls.(*Conn).*"}, On: OnLock,
		What: "waiting behind another goroutine's call on the same TLS connection",
		Fix:  repair("set a deadline on the connection, which ends the other call and then this one"),
	},
	{
		Library: "bbolt", In: bolt.funcs("(*DB).mmap", "(*DB).Close"), On: OnLock,
		What: "waiting for the bbolt database's open transactions",
		Fix:  repair("end every transaction, and never write or close while the same goroutine has one open"),
	},
	{
		Library: "bbolt", In: bolt.funcs("(*DB).beginRWTx", "(*DB).beginTx"), On: OnLock,
		What: "waiting for bbolt's one writer",
		Fix:  repair("end every transaction, keep blocking calls out of Update, and never begin one transaction inside another"),
	},
}
